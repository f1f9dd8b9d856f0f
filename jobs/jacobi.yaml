# An iteration. Tiles stay on their devices for all rounds, and only their rims travel.
params: {data: sample.h5, dataset: /flat, rounds: 50}
inputs:
  start: {file: $data, dataset: $dataset, dims: [h, w]}
scratch:
  v: {like: start, init: start}
outputs:
  u: {file: jacobi.h5, like: start, init: start}
x-sweep: &sweep
  kernel: jacobi
  source: jacobi.cu
  threads: [w - 2, h - 2]
  split: [h, w]
  halo: 1
steps:
  - repeat: rounds
    steps:
      - {<<: *sweep, args: [v, u, h, w]}
      - {<<: *sweep, args: [u, v, h, w]}
