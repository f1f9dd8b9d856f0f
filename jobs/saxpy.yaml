# One kernel over arrays of any length.
params: {a: 2.5}
inputs:
  x: {file: sample.h5, dims: [n]}
  y: {file: sample.h5, dims: [n]}
outputs:
  z: {file: saxpy.h5, like: x}
steps:
  - kernel: saxpy
    source: saxpy.cu
    args: [z, a, x, y, n]
    threads: n
    split: n
