// The loop of a kernel that has one text for both devices, and whose iterations are independent.
#pragma once

namespace fx {

/// The iterations that fall to one thread, for a range-based `for`.
struct Iterations {
  long at, last, step;

  Iterations begin() const { return *this; }
  long end() const { return last; }
  long operator*() const { return at; }
  void operator++() { at += step; }
  bool operator!=(long limit) const { return at < limit; }
};

#ifdef __CUDACC__
/// A grid-stride loop, so that neighbouring threads take neighbouring iterations.
struct FlatLoop {
  Iterations over(long count) const {
    return {long(blockIdx.x) * blockDim.x + threadIdx.x, count, long(gridDim.x) * blockDim.x};
  }
};
#else
/// The CPU calls the kernel `blocks` times, and each call takes a range.
struct FlatLoop {
  long block, blocks;

  Iterations over(long count) const { return {count * block / blocks, count * (block + 1) / blocks, 1}; }
};
#endif

}  // namespace fx
