// Convolves each frame with a square filter of side 2 R + 1, for R up to 15. Edge pixels are repeated outwards.
//   kernel: convolve2d<R>    args: [out, in, h, w]    constants: {filter: WEIGHTS}
//   threads: [w, h, frame]    block: [32, 8]    split: [frame, h, w]    halo: {h: R, w: R}
__constant__ float filter[31 * 31];

constexpr int kWidth = 32;
constexpr int kHeight = 8;

template <int R>
__global__ void __launch_bounds__(kWidth* kHeight)
    convolve2d(float* __restrict__ out, const float* __restrict__ in, int h, int w) {
  static_assert(R <= 15, "the filter has room for a radius of 15");
  // The block's pixels and their surroundings, each read from global memory once.
  __shared__ float patch[kHeight + 2 * R][kWidth + 2 * R];
  const size_t frame = size_t(blockIdx.z) * h * w;
  const int left = blockIdx.x * kWidth;
  const int top = blockIdx.y * kHeight;
  for (int row = threadIdx.y; row < kHeight + 2 * R; row += kHeight) {
    const float* line = in + frame + size_t(min(max(top + row - R, 0), h - 1)) * w;
    for (int column = threadIdx.x; column < kWidth + 2 * R; column += kWidth) {
      patch[row][column] = line[min(max(left + column - R, 0), w - 1)];
    }
  }
  __syncthreads();

  const int x = left + threadIdx.x;
  const int y = top + threadIdx.y;
  if (x >= w || y >= h) return;
  float sum = 0;
#pragma unroll
  for (int i = 0; i <= 2 * R; ++i) {
#pragma unroll
    for (int j = 0; j <= 2 * R; ++j)
      sum += filter[i * (2 * R + 1) + j] * patch[threadIdx.y + 2 * R - i][threadIdx.x + 2 * R - j];
  }
  out[frame + size_t(y) * w + x] = sum;
}
