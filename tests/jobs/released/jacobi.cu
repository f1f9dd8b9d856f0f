// One Jacobi sweep for Laplace's equation: each inner point of `next` becomes the mean of its four neighbours in `now`.
// The border is left as it is.
//   args: [next, now, h, w]    threads: [w - 2, h - 2]    split: [h, w]    halo: 1
__global__ void jacobi(float* __restrict__ next, const float* __restrict__ now, int h, int w) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (y >= h - 2) return;
  const size_t corner = size_t(y + 1) * w + 1;
  const float* here = now + corner;
  if (x < w - 2) next[corner + x] = 0.25F * ((here - w)[x] + (here + w)[x] + (here - 1)[x] + (here + 1)[x]);
}
