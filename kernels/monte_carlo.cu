// Throws random points at the unit square, and counts those inside the unit circle: pi is about 4 hits / samples.
//   args: [hits, samples, samples.offset, seed]    threads: samples / 256    split: samples    reduce: {hits: sum}
#include "random.cuh"

__global__ void count_hits(unsigned long long* hits, long long samples, long long first, unsigned long long seed) {
  unsigned mine = 0;
  for (long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x; i < samples; i += 1LL * gridDim.x * blockDim.x) {
    // Coordinates of 31 bits, so that the test is exact.
    const unsigned long long bits = random_bits(seed, first + i);
    const unsigned long long x = bits >> 33;
    const unsigned long long y = bits & 0x7fffffff;
    mine += x * x + y * y < 1ULL << 62;
  }
  for (int lanes = warpSize / 2; lanes > 0; lanes /= 2) mine += __shfl_down_sync(0xffffffff, mine, lanes);
  if (threadIdx.x % warpSize == 0) atomicAdd(hits, 0ULL + mine);
}
