# All pairs: each tile of bodies meets `bodies.whole`.
params: {rounds: 10, dt: 1e-4, softening: 0.05}
inputs:
  start: {file: sample.h5, dataset: /bodies, dims: [n, four]}
outputs:
  bodies:   {file: nbody.h5, like: start, init: start}
  velocity: {file: nbody.h5, like: start}
steps:
  - repeat: rounds
    steps:
      - kernel: kick
        source: nbody.cu
        args: [velocity, bodies, bodies.whole, n, n.total, dt, softening]
        threads: n
        block: 128
        split: n
      - kernel: drift
        source: nbody.cu
        args: [bodies, velocity, n, dt]
        threads: n
        split: n
