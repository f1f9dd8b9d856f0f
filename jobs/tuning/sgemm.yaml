# A matrix product with 2,496 variants. `ferry tune` writes sgemm-tuned.json, and `ferry run` then uses its best.
sizes: {m: 192, n: 512, k: 512}
scratch:
  a: {dims: [m, k], dtype: float32}
  b: {dims: [k, n], dtype: float32}
outputs:
  c: {file: sgemm.h5, dims: [m, n], dtype: float32}
steps:
  - compute: a = sin(index(m) + 2 * index(k))
  - compute: b = cos(3 * index(k) + index(n))
  - kernel: sgemm_tiled
    source: sgemm_tiled.c
    args: [c, a, b, m, n, k]
    flags: -O2 -fpeel-loops -ffp-contract=fast
    tuned: sgemm-tuned.json
    tune:
      params:
        block_m: [24, 48, 192]
        block_n: [32, 64, 256]
        block_k: [16, 32, 128, 512]
        rows: [1, 2, 3, 4, 6, 8]
        columns: [8, 16, 32, 64]
        unroll: [1, 4]
        pack: [0, 1]
      restrictions: [columns <= block_n, rows * columns <= 128]
