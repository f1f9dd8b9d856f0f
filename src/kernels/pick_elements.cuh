// A box of a strided or a gathered view. A thread takes one element at a time, in a grid-stride loop. Its position is
// either an index along the one picked axis, perhaps beyond its ends, or that of a place which counts through all of
// the picked axes.
#pragma once

#include <ferry/compute.h>

#include "kernels/box_layouts.cuh"
#include "kernels/move_element.cuh"

namespace fx {

__device__ inline long long resolved_by(Boundary boundary, long long at, long long size) {
  if (boundary == Boundary::kEdge) return resolved<Boundary::kEdge>(at, size);
  if (boundary == Boundary::kWrap) return resolved<Boundary::kWrap>(at, size);
  if (boundary == Boundary::kReflect) return resolved<Boundary::kReflect>(at, size);
  return resolved<Boundary::kSymmetric>(at, size);
}

__global__ void pick_elements(void* to, const void* from, const void* places, PickLayout layout) {
  for (long long i = long(blockIdx.x) * blockDim.x + threadIdx.x; i < layout.count; i += long(gridDim.x) * blockDim.x) {
    long long rest = i, to_at = layout.to_at, from_at = layout.from_at, position = layout.position_at;
#pragma unroll
    for (int a = 0; a < kMaxBoxAxes; ++a) {
      if (a >= layout.rank) break;
      const PickLayout::Axis axis = layout.axes[a];
      const long long at = a + 1 == layout.rank ? rest : rest % axis.length;
      if (a + 1 < layout.rank) rest /= axis.length;
      to_at += at * axis.to_stride;
      from_at += at * axis.from_stride;
      position += at * axis.position_stride;
    }
    if (layout.boundary >= 0) {
      const PickLayout::Picked axis = layout.picked[0];
      const long long at = resolved_by(Boundary(layout.boundary), position, axis.size) - layout.first;
      from_at += (at < 0 ? at + axis.size : at) * axis.stride;
    } else {
      long long place = static_cast<const long long*>(places)[position];
#pragma unroll
      for (int a = 0; a < kMaxBoxAxes; ++a) {
        if (a >= layout.picked_rank) break;
        const PickLayout::Picked axis = layout.picked[a];
        from_at += (a + 1 == layout.picked_rank ? place : place % axis.size) * axis.stride;
        if (a + 1 < layout.picked_rank) place /= axis.size;
      }
    }
    move_element(to, to_at, from, from_at, layout.element_bytes);
  }
}

}  // namespace fx
