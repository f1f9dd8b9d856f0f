// Elementwise work on a GPU, where some inputs are transposed. A block of 256 threads reads a square of each along its
// own rows, and computes from shared memory along the output's, so that all loads and stores are coalesced.
#pragma once

namespace fx {

inline constexpr unsigned kSquareSide = 32;

/// The spare column avoids bank conflicts.
template <class T>
using Square = T[kSquareSide][kSquareSide + 1];

/// The output is `slabs` matrices of `rows` by `columns`. Both functions take a slab, a row, a column, and that
/// element's place `[y][x]` in a Square: `load` fills the squares there, and `compute` uses them.
template <class Load, class Compute>
__device__ __forceinline__ void block_transpose(unsigned slabs, unsigned rows, unsigned columns, Load load,
                                                Compute compute) {
  const unsigned across = (columns + kSquareSide - 1) / kSquareSide, down = (rows + kSquareSide - 1) / kSquareSide;
  const unsigned lane = threadIdx.x % kSquareSide;
  for (unsigned square = blockIdx.x; square < slabs * down * across; square += gridDim.x) {
    const unsigned left = square % across * kSquareSide, top = square / across % down * kSquareSide;
    const unsigned slab = square / across / down;
    for (unsigned i = threadIdx.x / kSquareSide; i < kSquareSide; i += 8) {
      if (top + lane < rows && left + i < columns) load(slab, top + lane, left + i, i, lane);
    }
    __syncthreads();
    for (unsigned i = threadIdx.x / kSquareSide; i < kSquareSide; i += 8) {
      if (top + i < rows && left + lane < columns) compute(slab, top + i, left + lane, lane, i);
    }
    __syncthreads();
  }
}

}  // namespace fx
