// The places where a mask holds. A block takes one slab, of which the host knows how many places come before it. Each
// thread counts in a stretch of the slab, adds up the counts of the threads before it, and lists its own.
#pragma once

#include "kernels/box_layouts.cuh"

namespace fx {

__global__ void list_places(void* places, const void* mask, PlacesLayout layout) {
  __shared__ int counts[PlacesLayout::kThreads];
  const PlacesLayout::Slab slab = layout.slabs[blockIdx.x];
  const auto* holds = static_cast<const unsigned char*>(mask);
  const long long first = slab.at + slab.length * threadIdx.x / PlacesLayout::kThreads;
  const long long end = slab.at + slab.length * (threadIdx.x + 1) / PlacesLayout::kThreads;
  int count = 0;
  for (long long i = first; i < end; ++i) count += holds[i] != 0;
  counts[threadIdx.x] = count;
  __syncthreads();
  if (count == 0) return;
  long long at = slab.before;
  for (unsigned thread = 0; thread < threadIdx.x; ++thread) at += counts[thread];
  for (long long i = first; i < end; ++i) {
    if (holds[i] == 0) continue;
    if (at >= 0 && at < layout.count) static_cast<long long*>(places)[at] = layout.first_place + i;
    ++at;
  }
}

}  // namespace fx
