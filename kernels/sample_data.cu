// Made-up data for the example jobs.
#include "random.cuh"

// Uniform numbers from `low` to `high`. `first` is the tile's first element in the whole array.
template <class Value>
__global__ void noise(Value* out, int n, long long first, float low, float high, int seed) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = Value(low + (high - low) * random_uniform(seed, first + i));
}
