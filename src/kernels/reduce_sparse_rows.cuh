// Totals by groups, for labels that all rows share. The members of each group are listed, as the columns of a sparse
// matrix are in CSR form. A warp adds up one group of one row.
#pragma once

#include "kernels/warp.cuh"

namespace fx {

/// `load` gives the total of one element. The members of group `g` are listed from `starts[g]` to `starts[g + 1]`.
template <class Reducer, class Load, class Member>
__device__ void reduce_sparse_rows(typename Reducer::Total* totals, Load load, const Member* members,
                                   const int64_t* starts, long rows, long length, long groups) {
  const unsigned lane = threadIdx.x % kWarpSize;
  const long warps = long(gridDim.x) * blockDim.x / kWarpSize;
  for (long result = (long(blockIdx.x) * blockDim.x + threadIdx.x) / kWarpSize; result < rows * groups;
       result += warps) {
    const long group = result % groups, row = result / groups;
    auto total = Reducer::identity();
    for (long i = starts[group] + lane; i < starts[group + 1]; i += kWarpSize)
      total = Reducer::merge(total, load(row * length + long(members[i])));
    total = warp_reduce<Reducer>(total);
    if (lane == 0) totals[result] = total;
  }
}

}  // namespace fx
