// For each frame, the sum of the pixels in each ring. A pixel whose ring is not from 0 to rings - 1 is left out.
// The sums are integers, so they are exact in any order.
//   args: [sums, frames, ring_of, h * w, rings]    grid: [16, frame]    block: 256    shared: 8 * rings
//   split: [frame, h]    reduce: {sums: sum}
__global__ void radial_sums(unsigned long long* sums, const unsigned* __restrict__ frames,
                            const int* __restrict__ ring_of, int pixels, int rings) {
  extern __shared__ unsigned long long block_sums[];
  for (int ring = threadIdx.x; ring < rings; ring += blockDim.x) block_sums[ring] = 0;
  __syncthreads();

  const unsigned* frame = frames + size_t(blockIdx.y) * pixels;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < pixels; i += gridDim.x * blockDim.x) {
    // Most of a detector's pixels count nothing.
    if (frame[i] != 0 && ring_of[i] >= 0 && ring_of[i] < rings) atomicAdd(&block_sums[ring_of[i]], 0ULL + frame[i]);
  }
  __syncthreads();

  for (int ring = threadIdx.x; ring < rings; ring += blockDim.x) {
    if (block_sums[ring] != 0) atomicAdd(&sums[size_t(blockIdx.y) * rings + ring], block_sums[ring]);
  }
}
