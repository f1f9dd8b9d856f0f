# From raw frames to slices: flat-field correction, ring removal and filtered back-projection.
params:
  scan: scan.h5
  entry: "*"  # Of an NXtomo file that has several.
  detector: /$entry/instrument/detector
  offset: 0  # Of the rotation axis from the column w // 2, in pixels.
x-nxtomo:
  - &frames [$detector/data, /$entry/data/data]
  - &keys [$detector/image_key_control, $detector/image_key, /$entry/data/image_key]
  - &angles [/$entry/sample/rotation_angle, /$entry/data/rotation_angle]
  - &masks [$detector/pixel_mask, $detector/detectorSpecific/pixel_mask]
  - &limits [$detector/saturation_value, $detector/detectorSpecific/countrate_correction_count_cutoff]
inputs:  # Data Exchange, or else NXtomo.
  proj:  {file: $scan, dataset: /exchange/data,       dims: [angle, h, w], else: {dataset: *frames, slice: {angle: image_key == 0}}}
  flats: {file: $scan, dataset: /exchange/data_white, dims: [f, h, w],     else: {dataset: *frames, slice: {f: image_key == 1}}}
  darks: {file: $scan, dataset: /exchange/data_dark,  dims: [d, h, w],     else: {dataset: *frames, slice: {d: image_key == 2}}}
  theta: {file: $scan, dataset: /exchange/theta, dims: [angle], units: degrees, else: {dataset: *angles, slice: {angle: image_key == 0}}}
  image_key: {file: $scan, dataset: *keys, else: {values: 0}}
  mask: {file: $scan, dataset: *masks, dims: [h, w], unpack: false, else: {values: 0}}
  saturation: {file: $scan, dataset: *limits, else: {values: 1e38}}
sizes:
  padded: 2 ** ceil(log2(2 * w))  # So that filtering does not wrap round.
  k: padded // 2 + 1
  y: w
  x: w
  two: 2
  four: 4
scratch:
  measured: {dims: [angle, h, w], dtype: float32}
  filled: {like: measured}
  nearest: {dims: [angle], dtype: int32}
  filtered: {dims: [h, angle, w], dtype: float32}
  views: {dims: [angle, four], dtype: float32}
  turns: {dims: [angle, two], dtype: float32}
outputs:
  sinogram: {file: slices.h5, like: measured}
  slices: {file: slices.h5, dims: [h, y, x], dtype: float32, compression: gzip, attrs: {units: 1/pixel}}
steps:
  - compute: turn = radians(float64(theta))
  - {kernel: weigh_angles, source: gridding.cu, args: [views, turn, angle], threads: angle}

  # What is no measurement becomes NaN. `x + 1 >= x` is false for NaN, and for the largest value of an integer type.
  - compute: is_flag = (darks < 0) & (darks == floor(darks))
  - compute: good_darks = where((darks + 1 >= darks) & (darks <= saturation) & ~is_flag, float32(darks), nan)
  - compute: dark = where(d.total > 0, nanmean(good_darks, d), 0)
  - compute: bright = where((flats + 1 >= flats) & (flats <= saturation) & (flats > dark), float32(flats), nan)

  # A camera with fewer bits than its type saturates at 4095, 16383 or the like. A flat may also have missed the beam.
  - compute: top = float32(2**ceil(log2(float64(fmax(nanmax(bright), 4095) + 0.5))) - 1)
  - compute: full = where(2 * sum(bright == top) < count(bright), top, nan)
  - compute: lit = where(bright == full, nan, bright)
  - compute: gain = nanmean(where(lit - dark > 0.05 * (nanmean(lit, f) - dark), lit, nan), f) - dark

  # A pixel is dead if its gain is lost in the darks' noise, or is far below its neighbours'.
  - compute: noise = minimum(5 * nanmedian(nanstd(good_darks, d, ddof=1)), 0.1 * nanmean(gain))
  - compute: beam = where((gain > fmax(noise, 0.05 * nanmedian(gain, h, w, window=3))) & (mask == 0), gain, nan)
  - compute: level = float32(proj)
  - compute: counts = where((proj + 1 >= proj) & (level <= float32(saturation)) & (level != full) & (level > dark), level, nan)
  - compute: measured = -log(maximum((counts - dark) / beam, 1e-6))

  # Such pixels are interpolated, and a view that has no others is replaced by the nearest.
  - compute: is_seen = any(isfinite(measured), h, w)
  - {kernel: inpaint, source: inpaint.cu, args: [filled, measured, angle, h, w, 0], threads: [w, h, angle], split: angle}
  - {kernel: nearest_views, source: inpaint.cu, args: [nearest, turn, is_seen, angle], threads: angle}
  - compute: atten = take(filled, angle=nearest)

  # A ring comes from a pixel that stands out from its neighbours at every angle. Its excess over the median of three goes.
  - compute: here = mean(atten, angle)
  - compute: lower = minimum(shift(here, w, -1), shift(here, w, 1))
  - compute: upper = maximum(shift(here, w, -1), shift(here, w, 1))
  - compute: sinogram = atten - (here - clip(here, lower, upper))

  # The ramp filter, from its impulse response: sampling |frequency| would shift the slices' mean.
  - compute: distance = minimum(index(padded), padded - index(padded))
  - compute: impulse = where(distance == 0, 0.25, -(distance % 2) / (pi * distance)**2)
  - compute: ramp = float32(real(rfft(impulse, padded, k)))
  - compute: weight = take(views, four=2) * angle.total / pi
  - compute: filtered = irfft(rfft(sinogram, w, k) * ramp, k, w) * weight

  - compute: turns = take(views, four=index(two))
  - kernel: backproject
    source: backproject.cu
    args: [slices, filtered, turns, h, angle, w, y, y.offset, y.total, x, w // 2 + offset]
    threads: [x, y, h]
    split: [h, y]
