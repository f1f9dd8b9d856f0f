// The conversions that no cast has asked for: to an array's `dtype`, or to the type that it has from `like`.
#pragma once

#include <optional>
#include <string>

#include "core/error.hpp"
#include "core/number.hpp"

namespace ferry::detail {

/// The least and the greatest of some integers.
struct Bounds {
  Integer least = 0;
  Integer most = 0;

  [[nodiscard]] bool includes(const Bounds& other) const { return least <= other.least && other.most <= most; }
};

/// Of an integer type, or of bool.
Bounds bounds_of(DType type);

/// Which values an array takes. It refuses those that overflow its type, NaN if it has integers, and imaginary parts.
struct Narrowing {
  DType type = DType::kFloat64;
  std::string array;
  Place place;
  std::string like;            ///< The array that its type comes from, if any. Fractions are then refused too.
  std::optional<Number> fill;  ///< What NaN becomes in an integer type, if anything.
  bool is_input = false;

  /// Whether it refuses any value of that type.
  [[nodiscard]] bool is_needed_for(DType from) const;
  /// Whether what it refuses would otherwise have been stored as a plausible number.
  [[nodiscard]] bool corrects(DType from) const;
  /// Converts `count` elements, or throws with the first one that it refuses.
  void convert(std::byte* to, const std::byte* from, DType from_type, std::size_t count) const;
  /// The error for a value that it refuses.
  [[nodiscard]] std::string complaint(const Number& value, DType from) const;
};

}  // namespace ferry::detail
