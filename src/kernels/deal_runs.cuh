// One step of sorting a line that no tile holds: each piece of the result gets the records that it will hold once `fan`
// sorted runs are merged, run after run, so that equal keys keep their order. A block of threads takes one piece. For
// each of its ends it finds the key of that rank, bit by bit, while each thread searches some of the runs.
#pragma once

#include "kernels/box_layouts.cuh"
#include "kernels/move_element.cuh"

namespace fx {

/// The runs that become one.
struct SortedRuns {
  const void* keys;
  int key_bytes, fan;
  long long at, run, length;

  __device__ unsigned long long key(int r, long long i) const {
    i += at + r * run;
    if (key_bytes == 1) return static_cast<const unsigned char*>(keys)[i];
    if (key_bytes == 2) return static_cast<const unsigned short*>(keys)[i];
    if (key_bytes == 4) return static_cast<const unsigned*>(keys)[i];
    return static_cast<const unsigned long long*>(keys)[i];
  }

  /// How many keys of a run are less than `limit`, or with `or_equal` no greater.
  __device__ long long count_below(int r, unsigned long long limit, bool or_equal) const {
    long long low = 0, high = length - r * run < run ? length - r * run : run;
    while (low < high) {
      const long long middle = (low + high) / 2;
      const unsigned long long other = key(r, middle);
      if (other < limit || (or_equal && other == limit)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

/// Sets how many of each run are among the `rank` least. All threads call it, and all then see `taken`.
__device__ inline void cut_runs(const SortedRuns& runs, long long rank, long long* taken, long long* equal) {
  const auto total = [&] {
    long long sum = 0;
    for (int r = 0; r < runs.fan; ++r) sum += taken[r];
    return sum;
  };
  unsigned long long key = 0;  // The greatest that has at most `rank` keys below it.
  for (int bit = 8 * runs.key_bytes - 1; bit >= 0; --bit) {
    for (int r = int(threadIdx.x); r < runs.fan; r += int(blockDim.x))
      taken[r] = runs.count_below(r, key | 1ULL << bit, false);
    __syncthreads();
    if (total() <= rank) key |= 1ULL << bit;
    __syncthreads();
  }
  for (int r = int(threadIdx.x); r < runs.fan; r += int(blockDim.x)) {
    taken[r] = runs.count_below(r, key, false);
    equal[r] = runs.count_below(r, key, true) - taken[r];
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    long long left = rank - total();
    for (int r = 0; r < runs.fan; ++r) {
      const long long more = equal[r] < left ? equal[r] : left;
      taken[r] += more;
      left -= more;
    }
  }
  __syncthreads();
}

/// `to` holds the box, and the other two hold whole arrays.
__global__ void deal_runs(void* to, const void* keys, const void* items, DealLayout layout) {
  __shared__ long long before[DealLayout::kMaxFan], after[DealLayout::kMaxFan], equal[DealLayout::kMaxFan];
  const long long in_block = (layout.block + layout.piece - 1) / layout.piece;
  const long long in_line = (layout.length + layout.block - 1) / layout.block * in_block;
  const long long line = blockIdx.x / in_line, piece = blockIdx.x % in_line;
  const long long block = layout.first + piece / in_block * layout.block;
  const long long first = block + piece % in_block * layout.piece;
  long long end = first + layout.piece;
  if (end > block + layout.block) end = block + layout.block;
  if (end > layout.first + layout.length) end = layout.first + layout.length;
  if (first >= end) return;

  long long line_at = layout.from_at, rest = line;
  for (int a = 0; a < layout.rank; ++a) {
    line_at += rest % layout.axes[a].length * layout.axes[a].from_stride;
    rest /= layout.axes[a].length;
  }
  const long long start = first / (layout.run * layout.fan) * (layout.run * layout.fan);
  const SortedRuns runs{keys,       layout.key_bytes,          int(layout.fan), line_at + start,
                        layout.run, layout.line_length - start};
  cut_runs(runs, first - start, before, equal);
  cut_runs(runs, end - start, after, equal);

  long long to_at = line * layout.length + first - layout.first;
  for (int r = 0; r < runs.fan; ++r) {
    for (long long i = threadIdx.x; i < after[r] - before[r]; i += blockDim.x)
      move_element(to, to_at + i, items, runs.at + r * runs.run + before[r] + i, layout.item_bytes);
    to_at += after[r] - before[r];
  }
}

}  // namespace fx
