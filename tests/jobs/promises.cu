// The kernels of test_promises.py. One file with a switch costs one compilation.
enum Mode { kShift, kReverse, kPosition, kEdges, kPairs, kCounted, kGather, kLargest, kUnguarded };

__device__ int calls;

__global__ void line(float* z, const float* x, const float* all, int n, int offset, int total, int mode, int reach) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (mode == kUnguarded && i == n) z[i] = 0;
  if (i >= n) return;
  if (mode == kShift || mode == kUnguarded) z[i] = x[max(i - reach, 0)];
  if (mode == kReverse) z[i] = x[n - 1 - i];
  if (mode == kPosition) z[i] = x[i] + i;
  if (mode == kEdges) z[i] = offset + i + 1 < total ? x[i + 1] : all[reach - 1];
  if (mode == kPairs) z[i] = x[min(i ^ 1, n - 1)];
  if (mode == kCounted) z[i] = atomicAdd(&calls, 1);
  if (mode == kGather) z[i] = all[int(x[i])];
  if (mode == kLargest) z[i] = fmaxf(x[i], x[min(i + reach, n - 1)]);
}

// It is written for tiles of 32.
__global__ void one_block(float* z, const float* x, int n) {
  if (threadIdx.x < n) z[threadIdx.x] = 2 * x[threadIdx.x];
}
