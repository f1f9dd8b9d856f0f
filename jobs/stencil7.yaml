# Two stencils in one pass: smooth, then take the Laplacian. Ferry adds up their halos.
inputs:
  volume: {file: sample.h5, dims: [d, h, w]}
scratch:
  smooth: {like: volume}
outputs:
  laplacian: {file: stencil7.h5, like: volume}
x-stencil: &stencil
  kernel: stencil7
  source: stencil7.cu
  threads: [w, h, d]
  split: [d, h, w]
  halo: 1
steps:
  - {<<: *stencil, args: [smooth, volume, 0.4, 0.1, d, h, w]}
  - {<<: *stencil, args: [laplacian, smooth, -6, 1, d, h, w]}
