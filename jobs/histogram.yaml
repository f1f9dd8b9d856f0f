# A reduction: each tile counts into its own copy, and ferry adds the copies.
params: {low: 0, high: 1}
sizes: {bins: 64}
inputs:
  volume: {file: sample.h5, dims: [d, h, w]}
outputs:
  counts: {file: histogram.h5, dims: [bins], dtype: uint64}
steps:
  - kernel: histogram
    source: histogram.cu
    args: [counts, volume, volume.size, bins, low, high]
    threads: volume.size / 64
    shared: 4 * bins
    split: [d, h, w]
    reduce: {counts: sum}
