// The median of each voxel's 3 x 3 x 3 neighbourhood. Edge voxels are repeated outwards, and NaNs are not allowed for.
//   args: [out, in, d, h, w]    threads: [w, h, d]    split: [d, h, w]    halo: 1
__device__ inline void order(float& low, float& high) {
  const float least = fminf(low, high);
  high = fmaxf(low, high);
  low = least;
}

__global__ void median3d(float* __restrict__ out, const float* __restrict__ in, int d, int h, int w) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x >= w || y >= h || z >= d) return;

  // Every index below is a constant once the loops are unrolled, so the values stay in registers.
  float v[27];
#pragma unroll
  for (int i = 0; i < 27; ++i) {
    const int nz = min(max(z + i / 9 - 1, 0), d - 1);
    const int ny = min(max(y + i / 3 % 3 - 1, 0), h - 1);
    v[i] = in[(size_t(nz) * h + ny) * w + min(max(x + i % 3 - 1, 0), w - 1)];
  }
  // Of any 15 of 27 values, neither the least nor the greatest is the median. Drop those two, take in the next value,
  // and repeat with one fewer until three are left.
#pragma unroll
  for (int first = 0; first < 13; ++first) {
#pragma unroll
    for (int i = first + 1; i <= 14; ++i) order(v[first], v[i]);
#pragma unroll
    for (int i = first + 1; i < 14; ++i) order(v[i], v[14]);
    if (first < 12) v[14] = v[15 + first];
  }
  out[(size_t(z) * h + y) * w + x] = v[13];
}
