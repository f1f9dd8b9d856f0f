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
  - compute: bright = where((flat + 1 >= flat) & (float32(flat) < 1e38) & (flat > black), float32(flat), nan)
  # A camera with fewer bits than its type saturates at 4095, 16383 or the like.
  - compute: top = float32(2**ceil(log2(float64(fmax(nanmax(bright), 4095) + 0.5))) - 1)
  - compute: full = where(2 * sum(bright == top) < count(bright), top, nan)
  - compute: gain = where(bright == full, nan, bright - black)
  - compute: live_flat = where(gain > 0.05 * nanmedian(gain, h, w, window=5), bright, nan)
  - compute: level = float32(counts)
  - compute: valid = where((counts + 1 >= counts) & (level < 1e38) & (level != full) & (level > black), level, nan)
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
