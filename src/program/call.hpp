#pragma once

#include "core/launch.hpp"
#include "program/scope.hpp"

namespace ferry::detail {

/// A step's numbers for one tile.
struct Call {
  Launch launch;
  std::vector<Element> values;  ///< For each argument; unset for arrays.
};

/// The product of a region's lengths along some dims.
Index length_in(const Program& program, const Region& region, const Dims& dims);

/// Refuses a value that does not fit its parameter, and a launch beyond CUDA's limits. Without `scalars`, it leaves
/// out whatever depends on an array's value.
Call evaluate_call(const Program& program, const Step& step, const Region& region, const Scalars* scalars);

}  // namespace ferry::detail
