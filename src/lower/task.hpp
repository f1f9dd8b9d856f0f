#pragma once

#include "lower/implementation.hpp"

namespace ferry::detail {

/// An array that a loop over lowered terms fills.
struct Store {
  ArrayId target = 0;
  Terms values;                      ///< One, unless the reducer takes more.
  const Reducer* reducer = nullptr;  ///< Over the values' dims that the target lacks.
  /// A dim of the target that the values lack. One more value, the last, is then the position along it.
  std::optional<DimId> group;
};

/// What has been chosen for a node.
struct Choice {
  const HeavyPrimitive* primitive = nullptr;
  const Implementation* implementation = nullptr;

  bool operator==(const Choice&) const = default;
};

/// Something that fills arrays. An implementation's own step works on arrays that other tasks have stored.
struct Task {
  std::variant<Store, std::shared_ptr<const Step>> work;
  const Assignment* assignment = nullptr;
  std::vector<Choice> choices;  ///< Those that it is a part of, from the outside in.
  std::vector<ArrayId> reads;   ///< With those behind its views.
  std::vector<ArrayId> writes;

  /// One of these two is null.
  [[nodiscard]] const Store* store() const { return std::get_if<Store>(&work); }
  [[nodiscard]] const Step* step() const {
    const auto* own = std::get_if<std::shared_ptr<const Step>>(&work);
    return own == nullptr ? nullptr : own->get();
  }
};

}  // namespace ferry::detail
