// The kernels that test_cuts.py chains together.
#define THREAD(n)                                      \
  const int i = blockIdx.x * blockDim.x + threadIdx.x; \
  if (i >= n) return;
#define POINT THREAD(a* b* c) const int p = i / c / b, q = i / c % b, r = i % c;
typedef unsigned u;
__device__ int in(int at, int n) { return min(max(at, 0), n - 1); }

__global__ void mix(u* z, const u* x, const u* plane, int a, int b, int c, int a0, int b0, int c0, const u k) {
  POINT z[i] = 3 * z[i] + x[i] * plane[q * c + r] + (p + a0) * 10007 + (q + b0) * 101 + r + c0 + k;
}
// Writes only the points whose first neighbour exists, so the rest must keep what they had.
__global__ void stencil(u* z, const u* x, int a, int b, int c, int da, int db, int dc) {
  POINT if (p >= da && q >= db && r >= dc) z[i] =
      x[((p - da) * b + q - db) * c + r - dc] + 5 * x[(in(p + da, a) * b + in(q + db, b)) * c + in(r + dc, c)];
}
// Runs along all of one axis, whose length and stride are given.
__global__ void scan(u* z, int size, int length, int stride) {
  THREAD(size)
  if (i / stride % length == 0)
    for (int k = 1; k < length; ++k) z[i + k * stride] += z[i + (k - 1) * stride];
}
__global__ void mirror(u* z, const u* all, int a, int b, int c, int a0, int b0, int c0, int bs, int cs, int size) {
  POINT z[i] += 7 * all[size - 1 - (((p + a0) * bs + q + b0) * cs + r + c0)];
}
__global__ void fold(u* plane, u* top, u* z, const u* x, int a, int b, int c) {
  POINT atomicAdd(&plane[q * c + r], x[i]);
  atomicMax(top, x[i] >> 3);
  z[i] ^= x[i] >> 1;
}
__global__ void bin(u* half, const u* x, int a, int hb, int b, int c) {
  THREAD(a * hb * c) const u* from = x + (i / c / hb * b + i / c % hb * 2) * c + i % c;
  half[i] += from[0] - 2 * from[c];
}
__global__ void bump(u* x, int n) { THREAD(n) x[i] = x[i] * 5 + 1; }
