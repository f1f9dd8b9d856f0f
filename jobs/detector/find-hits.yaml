# Each frame's masked azimuthal profile, and which frames are hits: those with enough bright pixels.
params: {frames: frames.h5, detector: /entry/instrument/detector, beam_y: 100, beam_x: 110, ring_width: 2, bright: 100, least: 10}
inputs:
  data: {file: $frames, dataset: [/entry/data/data, /entry/data/data_#], dims: [frame, h, w]}
  mask:
    file: $frames
    dataset: [$detector/pixel_mask, $detector/detectorSpecific/pixel_mask]
    dims: [h, w]
    unpack: false
    else: {values: 0}
  saturation:
    file: $frames
    dataset: [$detector/saturation_value, $detector/detectorSpecific/countrate_correction_count_cutoff]
    else: {values: 1e38}
  underload: {file: $frames, dataset: $detector/underload_value, else: {values: .nan}}
sizes: {ring: "min(h, w) // 2 // ring_width"}
scratch:
  ring_of: {dims: [h, w], dtype: int32}
outputs:
  profile: {file: hits.h5, dtype: float32, attrs: {units: counts per pixel}}
  pixels: {file: hits.h5, dims: [ring], dtype: uint64}
  peaks: {file: hits.h5}
  hit: {file: hits.h5}
  number: {file: hits.h5}
steps:
  - compute: ring_of = int32(where(mask == 0, hypot(index(h) - beam_y, index(w) - beam_x) / ring_width, -1))
  - compute: is_used = uint32(ring_of >= 0)
  - kernel: radial_sums
    source: radial_sums.cu
    args: [pixels, is_used, ring_of, h * w, ring]
    grid: 16
    block: 256
    shared: 8 * ring
    split: h
    reduce: {pixels: sum}

  # Detectors flag a pixel with the largest value of their type, where `data + 1` wraps, or with a negative whole number.
  - compute: level = float32(data)
  - compute: is_low = where(isnan(underload), (level < 0) & (level == floor(level)), level < float32(underload))
  - compute: is_high = (data + 1 < data) | (level == 2**32) | (level > float32(saturation))
  - compute: is_valid = isfinite(level) & ~is_low & ~is_high & (mask == 0)

  - compute: profile = nanmean(where(is_valid, level, nan), h, w, by=ring_of, into=ring)
  - compute: peaks = sum(is_valid & (level > bright), h, w)
  - compute: hit = peaks >= least
  - compute: number = index(frame)
