# Detector counts to attenuation. `dark` and `flat` lack the dim `angle`, so they go to each device once.
inputs:
  counts: {file: sample.h5, dims: [angle, h, w]}
  dark:   {file: sample.h5, dims: [h, w]}
  flat:   {file: sample.h5, dims: [h, w]}
outputs:
  attenuation: {file: flatfield.h5, like: counts, dtype: float32}
steps:
  - kernel: flatfield<unsigned short>
    source: flatfield.cu
    args: [attenuation, counts, dark, flat, angle, h * w, 1e-6]
    threads: [h * w, angle]
    split: [angle, h]
