// c = a b, for matrices in C order, with the host's BLAS.
//   args: [c, a, b, m, n, k]    split: [m, n]    flags: -lblas
#include <stddef.h>

// The Fortran interface, which every BLAS has. The last two are the lengths of the strings.
void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*, const double*, const int*,
            const double*, const int*, const double*, double*, const int*, size_t, size_t);

void dgemm(double* c, const double* a, const double* b, int m, int n, int k) {
  const double one = 1;
  const double zero = 0;
  if (m == 0 || n == 0) return;
  const int a_stride = k > 0 ? k : 1;
  // BLAS reads a C matrix as its transpose, and the transpose of a b is b' a'.
  dgemm_("N", "N", &n, &m, &k, &one, b, &n, a, &a_stride, &zero, c, &n, 1, 1);
}
