# Each frame's masked azimuthal profile, and which frames are hits: those with enough bright pixels.
params: {frames: frames.h5, beam_y: 100, beam_x: 110, ring_width: 2, bright: 100, least: 10}
inputs:
  data: {file: $frames, dataset: /entry/data/data, dims: [frame, h, w], dtype: uint32}
  mask: {file: $frames, dataset: /entry/instrument/detector/pixel_mask, dims: [h, w]}
sizes: {ring: "min(h, w) // 2 // ring_width"}
scratch:
  sums: {dims: [frame, ring], dtype: uint64}
  pixels: {dims: [ring], dtype: uint64}
outputs:
  profile: {file: hits.h5, dtype: float32, attrs: {units: counts per pixel}}
  peaks: {file: hits.h5}
  hit: {file: hits.h5}
  number: {file: hits.h5}
x-sums: &sums
  kernel: radial_sums
  source: radial_sums.cu
  block: 256
  shared: 8 * ring
steps:
  - compute: ring_of = int32(where(mask == 0, hypot(index(h) - beam_y, index(w) - beam_x) / ring_width, -1))
  - compute: good = uint32(mask == 0)
  - {<<: *sums, args: [pixels, good, ring_of, h * w, ring], grid: 16}
  - {<<: *sums, args: [sums, data, ring_of, h * w, ring], grid: [16, frame], split: [frame, h], reduce: {sums: sum}}
  - compute: peaks = sum((data > bright) & (mask == 0), h, w)
  - compute: hit = peaks >= least
  - compute: number = index(frame)
  - compute: profile = sums / pixels
