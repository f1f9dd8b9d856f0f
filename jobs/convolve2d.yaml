# A filter written in the job, held in constant memory, and a template instance with a halo to match.
inputs:
  volume: {file: sample.h5, dims: [frame, h, w]}
  sobel:
    dtype: float32
    values: [[1, 0, -1], [2, 0, -2], [1, 0, -1]]
outputs:
  edges: {file: convolve2d.h5, like: volume}
steps:
  - kernel: convolve2d<1>
    source: convolve2d.cu
    args: [edges, volume, h, w]
    constants: {filter: sobel}
    threads: [w, h, frame]
    block: [32, 8]
    split: [frame, h, w]
    halo: {h: 1, w: 1}
