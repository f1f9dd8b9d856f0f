// Merges two nodes of the tree over a pass's tiles, with the bits that the host would give. A thread takes one total at
// a time. Where the left node has nothing it counts as the identity, and where the right has nothing the left is
// copied.
#pragma once

#include <ferry/compute.h>

#include "kernels/box_layouts.cuh"

namespace fx {

template <class Total>
__device__ Total load_total(const Total& stored) {
  return stored;
}
__device__ inline float load_total(const Half& stored) { return widen(stored); }

template <class Total>
__device__ void store_total(Total& stored, Total total) {
  stored = total;
}
__device__ inline void store_total(Half& stored, float total) { stored = narrow(total); }

/// A total is in memory as a `Stored`. If that is made of floats, `Bits` is an unsigned integer as wide as each. `to`
/// may be one of the other two.
template <class Reducer, class Stored, class Bits>
__global__ void merge_totals(void* to, const void* left, const void* right, MergeLayout layout) {
  for (long long i = long(blockIdx.x) * blockDim.x + threadIdx.x; i < layout.count; i += long(gridDim.x) * blockDim.x) {
    long long rest = i, to_at = layout.to_at, left_at = layout.left_at, right_at = layout.right_at;
    bool has_left = layout.has_left != 0, has_right = layout.has_right != 0;
#pragma unroll
    for (int a = 0; a < kMaxBoxAxes; ++a) {
      if (a >= layout.rank) break;
      const MergeLayout::Axis axis = layout.axes[a];
      const long long at = a + 1 == layout.rank ? rest : rest % axis.length;
      if (a + 1 < layout.rank) rest /= axis.length;
      to_at += at * axis.to_stride;
      left_at += at * axis.left.stride;
      right_at += at * axis.right.stride;
      has_left = has_left && at >= axis.left.first && at < axis.left.end;
      has_right = has_right && at >= axis.right.first && at < axis.right.end;
    }
    auto total = has_left ? load_total(static_cast<const Stored*>(left)[left_at]) : Reducer::identity();
    if (has_right) total = Reducer::merge(total, load_total(static_cast<const Stored*>(right)[right_at]));
    Stored result;
    store_total(result, total);
    if constexpr (sizeof(Bits) > 1) {
      Bits floats[sizeof(Stored) / sizeof(Bits)];
      memcpy(floats, &result, sizeof result);
      for (Bits& bits : floats) bits = with_plain_nan(bits);
      memcpy(&result, floats, sizeof result);
    }
    static_cast<Stored*>(to)[to_at] = result;
  }
}

}  // namespace fx
