// Work on single elements that a GPU can do in the host's place, so that the narrower type crosses the bus.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/dtype.hpp"
#include "kernels/conversion_steps.cuh"

namespace ferry::detail {

struct Narrowing;

/// The steps are described in kernels/conversion_steps.cuh. They share one set of constants.
struct Conversion {
  using Step = fx::conversion::Step;

  /// Which values are missing: integers as they are, and floats as the bits of a float64.
  struct Marks {
    std::vector<std::uint64_t> values;
    std::uint64_t least = 0;
    std::uint64_t most = 0;

    bool operator==(const Marks&) const = default;
  };

  DType from = DType::kUint8;
  std::vector<std::pair<Step, DType>> steps;  ///< Each with the type that it leaves.
  std::optional<Marks> marks;
  std::optional<std::pair<double, double>> scale_and_offset;
  std::optional<double> factor;
  bool follows_the_host = false;  ///< Whether the host has already computed its operands from what is stored.

  /// As `convert` of core/convert.hpp.
  static Conversion cast(DType from, DType to);
  /// As `rule.convert`.
  static Conversion cast(DType from, const Narrowing& rule);

  [[nodiscard]] DType type() const { return steps.empty() ? from : steps.back().second; }
  void add(Step step) { steps.emplace_back(step, type()); }
  void add_cast(DType to);
  /// Whether the kernel has room for its marks and its steps, and its arithmetic can make no NaN.
  [[nodiscard]] bool suits_a_gpu() const;
  /// Whether the kernel may leave a value to the host.
  [[nodiscard]] bool may_doubt() const;
  /// Nothing if the two together do not suit a GPU.
  [[nodiscard]] std::optional<Conversion> then(const Conversion& next) const;

  bool operator==(const Conversion&) const = default;
};

}  // namespace ferry::detail
