# Each frame's azimuthal profile, the frames that are hits, and a list of their peaks.
params:
  frames: frames.h5
  detector: /entry/instrument/detector
  beam_y: 100
  beam_x: 110
  distance: 400  # From the sample, in pixels.
  ring_width: 2
  bright: 100    # A peak is a local maximum above this.
  least: 10      # A hit has so many peaks.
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
outputs:
  profile: {file: reduced.h5, attrs: {units: counts per pixel}}
  hit_frame: {file: reduced.h5}
  hit_data: {file: reduced.h5, compression: lz4, chunks: [1, h, w]}
  peak_frame: {file: reduced.h5}
  peak_y: {file: reduced.h5}
  peak_x: {file: reduced.h5}
  peak_height: {file: reduced.h5}
steps:
  # Detectors flag a pixel with the largest value of their type, where `data + 1` wraps, or with a negative whole number.
  - compute: level = float32(data)
  - compute: is_low = where(isnan(underload), (level < 0) & (level == floor(level)), level < float32(underload))
  - compute: is_high = (data + 1 < data) | (level == 2**32) | (level > float32(saturation))
  - compute: is_valid = isfinite(level) & ~is_low & ~is_high & (mask == 0)

  - compute: radius = hypot(index(h) - beam_y, index(w) - beam_x)
  - compute: solid_angle = float32((distance / hypot(distance, radius))**3)
  - compute: corrected = where(is_valid, level / solid_angle, nan)
  - compute: profile = nanmean(corrected, h, w, by=int32(radius / ring_width), into=ring)

  - compute: is_peak = (corrected > bright) & (corrected == nanmax(corrected, h, w, window=3))
  - compute: is_hit = sum(is_peak, h, w) >= least
  - compute: hit_frame = compress(index(frame), frame, where=is_hit, into=hit)
  - compute: hit_data = compress(data, frame, where=is_hit, into=hit)

  - compute: is_listed = is_peak & is_hit
  - compute: peak_frame = compress(index(frame), frame, h, w, where=is_listed, into=peak)
  - compute: peak_y = compress(index(h), frame, h, w, where=is_listed, into=peak)
  - compute: peak_x = compress(index(w), frame, h, w, where=is_listed, into=peak)
  - compute: peak_height = compress(corrected, frame, h, w, where=is_listed, into=peak)
