#pragma once

#include "metadata/packing.hpp"

namespace ferry::detail {

/// What unpacking makes of an input whose values it may change.
struct Unpacked {
  Packing packing;           ///< That of its first file that has any.
  bool is_integral = false;  ///< Whether it is stored as integers that are not scaled, of which some may be missing.
  bool is_large = false;     ///< Whether float64 would round those, so that they stay integers.
  DType integers = DType::kInt64;  ///< Their type.
  std::optional<Number> fill;      ///< One of that type which is missing in every file.
  std::vector<Packing> scalings;   ///< Those of all its files and bands that are scaled.
};

}  // namespace ferry::detail
