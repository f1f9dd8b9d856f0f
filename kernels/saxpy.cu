// z = a x + y.
//   args: [z, a, x, y, n]    threads: n    split: n
__global__ void saxpy(float* __restrict__ z, float a, const float* __restrict__ x, const float* __restrict__ y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) z[i] = a * x[i] + y[i];
}
