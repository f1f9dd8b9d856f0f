# No input at all: the split dim belongs to no array. Pi is about 4 * hits / count.
params: {count: 1e7, seed: 1}
sizes: {samples: count}
outputs:
  hits: {file: monte-carlo.h5, dims: [], dtype: uint64}
steps:
  - kernel: count_hits
    source: monte_carlo.cu
    args: [hits, samples, samples.offset, seed]
    threads: samples / 256
    split: samples
    reduce: {hits: sum}
