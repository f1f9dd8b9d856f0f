// Counts values in `bins` equal bins from `low` to `high`. The last bin includes `high`; other values and NaNs are
// not counted.
//   args: [counts, x, x.size, bins, low, high]    threads: x.size / 64    shared: 4 * bins    reduce: {counts: sum}
__global__ void histogram(unsigned long long* counts, const float* __restrict__ x, long long n, int bins, float low,
                          float high) {
  // Each block counts in shared memory, where atomics are cheap, and adds its counts to the result once.
  extern __shared__ unsigned block_counts[];
  for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) block_counts[bin] = 0;
  __syncthreads();

  const float scale = bins / (high - low);
  for (long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x; i < n; i += 1LL * gridDim.x * blockDim.x) {
    const float value = x[i];
    if (value >= low && value <= high) atomicAdd(&block_counts[min(int((value - low) * scale), bins - 1)], 1U);
  }
  __syncthreads();

  for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) {
    if (block_counts[bin] != 0) atomicAdd(&counts[bin], 0ULL + block_counts[bin]);
  }
}
