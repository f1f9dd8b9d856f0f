// out = centre * in + around * (the sum of its six neighbours). Edge voxels are repeated outwards.
// With centre -6 and around 1 it is the Laplacian.
//   args: [out, in, centre, around, d, h, w]    threads: [w, h, d]    split: [d, h, w]    halo: 1
//
// A warp reads whole rows, and the cache serves the neighbours; shared memory would gain little here.
__global__ void stencil7(float* __restrict__ out, const float* __restrict__ in, float centre, float around, int d,
                         int h, int w) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  const int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x >= w || y >= h || z >= d) return;
  const auto row = [=](int z, int y) { return in + (size_t(z) * h + y) * w; };
  const float* here = row(z, y);
  const float sum = row(max(z - 1, 0), y)[x] + row(min(z + 1, d - 1), y)[x] + row(z, max(y - 1, 0))[x] +
                    row(z, min(y + 1, h - 1))[x] + here[max(x - 1, 0)] + here[min(x + 1, w - 1)];
  out[(size_t(z) * h + y) * w + x] = centre * here[x] + around * sum;
}
