// c = a b, for float32 matrices in C order, in blocks for the caches and the registers. It is there to be tuned.
//   args: [c, a, b, m, n, k]    split: [m, n]
//   Macros: a cache block is block_m by block_n by block_k; a register block is rows by columns; unroll is along k;
//   pack copies each block of b first.
#include <string.h>

#define PRAGMA(text) _Pragma(#text)
#define UNROLL(count) PRAGMA(GCC unroll count)

typedef float Vector __attribute__((vector_size(32), aligned(4)));
enum { kVectors = columns / 8 };

static int least(int a, int b) { return a < b ? a : b; }

static void whole_block(float* c, const float* a, const float* b, long n, long k, long b_stride, int depth) {
  Vector sums[rows][kVectors];
  memset(sums, 0, sizeof sums);
  UNROLL(unroll)
  for (int p = 0; p < depth; ++p) {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < kVectors; ++j) sums[i][j] += a[i * k + p] * ((const Vector*)(b + p * b_stride))[j];
    }
  }
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < kVectors; ++j) ((Vector*)(c + i * n))[j] += sums[i][j];
  }
}

static void ragged_block(float* c, const float* a, const float* b, long n, long k, long b_stride, int depth, int height,
                         int width) {
  for (int i = 0; i < height; ++i) {
    for (int p = 0; p < depth; ++p) {
      for (int j = 0; j < width; ++j) c[i * n + j] += a[i * k + p] * b[p * b_stride + j];
    }
  }
}

void sgemm_tiled(float* c, const float* a, const float* b, int m, int n, int k) {
  static float packed[block_k * block_n];
  memset(c, 0, sizeof(float) * m * n);
  for (long top = 0; top < m; top += block_m) {
    const int bottom = least(top + block_m, m);
    for (long left = 0; left < n; left += block_n) {
      const int width = least(block_n, n - left);
      for (long front = 0; front < k; front += block_k) {
        const int depth = least(block_k, k - front);
        for (int p = 0; pack && p < depth; ++p)
          memcpy(packed + p * block_n, b + (front + p) * n + left, sizeof(float) * width);
        const float* block = pack ? packed : b + front * n + left;
        const long stride = pack ? block_n : n;
        for (long i = top; i < bottom; i += rows) {
          for (int j = 0; j < width; j += columns) {
            float* to = c + i * n + left + j;
            if (i + rows <= bottom && j + columns <= width) {
              whole_block(to, a + i * k + front, block + j, n, k, stride, depth);
            } else {
              ragged_block(to, a + i * k + front, block + j, n, k, stride, depth, least(rows, bottom - i),
                           least(columns, width - j));
            }
          }
        }
      }
    }
  }
}
