# Writes sample.h5, which the other examples read. Run it first.
params: {scale: 1}
sizes: {n: 1000000 * scale, frame: 24 * scale, h: 250, w: 300, body: 1000, four: 4, m: 300, k: 200, p: 100}
outputs:
  x:      {file: sample.h5, dims: [n], dtype: float32}
  y:      {file: sample.h5, like: x}
  volume: {file: sample.h5, dims: [frame, h, w], dtype: float32}
  counts: {file: sample.h5, like: volume, dtype: uint16}
  dark:   {file: sample.h5, dims: [h, w], dtype: float32}
  flat:   {file: sample.h5, like: dark}
  bodies: {file: sample.h5, dims: [body, four], dtype: float32}
  a:      {file: sample.h5, dims: [m, k], dtype: float64}
  b:      {file: sample.h5, dims: [k, p], dtype: float64}
x-noise: &noise {kernel: noise<float>, source: sample_data.cu}
steps:
  - {<<: *noise, args: [x, n, n.offset, 0, 1, 1], threads: n, split: n}
  - {<<: *noise, args: [y, n, n.offset, 0, 1, 2], threads: n, split: n}
  - {<<: *noise, args: [volume, volume.size, frame.offset * h * w, 0, 1, 3], threads: volume.size, split: frame}
  - <<: *noise
    kernel: noise<unsigned short>
    args: [counts, counts.size, frame.offset * h * w, 500, 4000, 4]
    threads: counts.size
    split: frame
  - {<<: *noise, args: [dark, dark.size, 0, 90, 110, 5], threads: dark.size}
  - {<<: *noise, args: [flat, flat.size, 0, 4000, 4200, 6], threads: flat.size}
  - {<<: *noise, args: [bodies, bodies.size, 0, 0, 1, 7], threads: bodies.size}
  - {<<: *noise, kernel: noise<double>, args: [a, a.size, 0, -1, 1, 8], threads: a.size}
  - {<<: *noise, kernel: noise<double>, args: [b, b.size, 0, -1, 1, 9], threads: b.size}
