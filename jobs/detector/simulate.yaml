# Writes frames.h5: made-up detector frames in the NeXus layout. All have a water ring, and every seventh has spots.
sizes: {frame: 60, h: 200, w: 220}
scratch: {noise: {dims: [frame, h, w], dtype: float32}}
outputs:
  data: {file: frames.h5, dataset: /entry/data/data, like: noise, dtype: uint32, compression: lz4, chunks: [1, h, w]}
  mask: {file: frames.h5, dataset: /entry/instrument/detector/pixel_mask, dims: [h, w], dtype: uint32}
steps:
  - kernel: noise<float>
    source: sample_data.cu
    args: [noise, noise.size, frame.offset * h * w, 0, 1, 1]
    threads: noise.size
    split: frame
  - compute: mask = abs(index(h) - 80) < 3  # The gap between two modules.
  - compute: water = 12 * exp(-(hypot(index(h) - 100, index(w) - 110) - 60)**2 / 100)
  - compute: spots = 500 * (noise > 0.999) * (index(frame) % 7 == 3)
  - compute: data = where(mask != 0, 4294967295, noise * (2 + water) + spots)
