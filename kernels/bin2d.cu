// The mean of each F x F square of pixels. Rows and columns that do not fill a square are left out.
//   kernel: bin2d<F>    args: [out, in, frame, rows, columns, h, w]    threads: [columns, rows, frame]
//   split: [frame, rows]    follow: {h: rows * F}
template <int F>
__global__ void bin2d(float* __restrict__ out, const float* __restrict__ in, int frames, int rows, int columns, int h,
                      int w) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int frame = blockIdx.z * blockDim.z + threadIdx.z;
  if (x >= columns || y >= rows || frame >= frames) return;
  const float* square = in + (size_t(frame) * h + y * F) * w + x * F;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < F * F; ++i) sum += square[size_t(i / F) * w + i % F];
  out[(size_t(frame) * rows + y) * columns + x] = sum / (F * F);
}
