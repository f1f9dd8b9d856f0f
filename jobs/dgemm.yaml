# A host function in C, called once for each tile, that calls BLAS.
params: {blas: -lblas}
inputs:
  a: {file: sample.h5, dims: [m, k]}
  b: {file: sample.h5, dims: [k, n]}
outputs:
  c: {file: dgemm.h5, dims: [m, n], dtype: float64}
steps:
  - kernel: dgemm
    source: dgemm.c
    flags: $blas
    args: [c, a, b, m, n, k]
    split: [m, n]
