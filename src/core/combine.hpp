#pragma once

#include <cstddef>
#include <string_view>

#include "core/box.hpp"
#include "core/dtype.hpp"
#include "core/number.hpp"

namespace ferry::detail {

enum class ReduceOp {
  kSum,
  kMin,
  kMax,
  kProduct,
  kMoments,  ///< Of float64 in threes: a count, a mean, and the sum of squares about that mean.
};

std::string_view name_of(ReduceOp op);

/// The value that `op` leaves other values unchanged with.
Element identity_of(ReduceOp op, DType type);

/// Whether the order of combining changes the result's bits.
inline bool needs_fixed_order(ReduceOp op, DType type) {
  return op != ReduceOp::kMin && op != ReduceOp::kMax && is_inexact(type);
}

/// `to = op(to, from)` where the boxes overlap. Integer sums wrap. A NaN wins `min` and `max`, and -0 is below +0.
void combine(ReduceOp op, DType type, std::byte* to, const Box& to_box, const std::byte* from, const Box& from_box);

}  // namespace ferry::detail
