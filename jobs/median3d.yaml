# A stencil that may be cut along any dim.
inputs:
  volume: {file: sample.h5, dims: [d, h, w]}
outputs:
  median: {file: median3d.h5, like: volume}
steps:
  - kernel: median3d
    source: median3d.cu
    args: [median, volume, d, h, w]
    threads: [w, h, d]
    split: [d, h, w]
    halo: 1
