# Detector counts to attenuation. `dark` and `flat` lack the dim `angle`, so they go to each device once.
inputs:
  counts: {file: sample.h5, dims: [angle, h, w]}
  dark:   {file: sample.h5, dims: [h, w]}
  flat:   {file: sample.h5, dims: [h, w]}
scratch:
  live_flat: {dims: [h, w], dtype: float32}
  black: {like: live_flat}
  valid: {like: counts, dtype: float32}
  raw: {like: valid}
outputs:
  attenuation: {file: flatfield.h5, like: raw}
steps:
  # What is no measurement becomes NaN. `x + 1 >= x` is false for NaN, and for the largest value of an integer type.
  - compute: black = where((dark < 0) & (dark == floor(dark)), nan, float32(dark))
  - compute: gain = where((flat + 1 >= flat) & (float32(flat) < 1e38) & (flat > black), flat - black, nan)
  - compute: live_flat = where(gain > 0.05 * nanmedian(gain, h, w, window=3), float32(flat), nan)
  - compute: valid = where((counts + 1 >= counts) & (float32(counts) < 1e38) & (counts > black), float32(counts), nan)
  - kernel: flatfield<float>
    source: flatfield.cu
    args: [raw, valid, black, live_flat, angle, h * w, 1e-6]
    threads: [h * w, angle]
    split: [angle, h]
  - compute: measured = where(isnan(valid + live_flat), nan, raw)
  - kernel: inpaint
    source: inpaint.cu
    args: [attenuation, measured, angle, h, w, nan]
    threads: [w, h, angle]
    split: angle
