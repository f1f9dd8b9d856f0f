# From raw frames to slices by Fourier reconstruction, which for wide scans is faster than back-projection.
params:
  scan: scan.h5
  entry: "*"  # Of an NXtomo file that has several.
  detector: /$entry/instrument/detector
  offset: 0  # Of the rotation axis from the column w // 2, in pixels.
  beta: 7.89  # The window's shape, which suits its 4 cells on a grid of 1.5 times the slice.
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
  gy: 128 * ceil(1.5 * w / 128)
  gx: gy // 2 + 1
  tap: 1024
  four: 4
scratch:
  measured: {dims: [angle, h, w], dtype: float32}
  filled: {like: measured}
  nearest: {dims: [angle], dtype: int32}
  window: {dims: [tap, four], dtype: float32}
  views: {dims: [angle, four], dtype: float32}
  spectra: {dims: [angle, k, h], dtype: complex64}
  grid: {dims: [gy, gx, h], dtype: complex64}
outputs:
  slices: {file: slices.h5, dims: [h, y, x], dtype: float32, attrs: {units: 1/pixel}}
tile: {h: 8}  # Eight slices share their weights.
steps:
  - {kernel: kaiser_bessel, source: gridding.cu, args: [window, tap, $beta], threads: tap}
  - compute: turn = radians(float64(theta))
  - {kernel: weigh_angles, source: gridding.cu, args: [views, turn, angle], threads: angle}

  # The ramp filter, from its impulse response, with the phase that moves the rotation axis to 0.
  - compute: distance = minimum(index(padded), padded - index(padded))
  - compute: impulse = where(distance == 0, 0.25, -(distance % 2) / (pi * distance)**2)
  - compute: ramp = complex64(real(rfft(impulse, padded, k)) * exp(2j * pi * index(k) * (w.total // 2 + offset) / padded) / padded)

  # Gridding multiplies each slice by the window's transform, along both dims.
  - compute: root = sqrt(beta**2 - (4 * pi * (index(x) - x // 2) / gy)**2)
  - compute: gain_x = float32(gy * root / (4 * sinh(root)))
  - compute: gain_y = take(gain_x, x=index(y))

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

  - compute: spectra = rfft(take(filled, angle=nearest), w, k) * ramp
  - kernel: gridding
    source: gridding.cu
    args: [grid, spectra, window, tap, views, angle, k, h, gy, y.total, x.total]
    threads: [gy, h / 8]
    split: h
  - compute: slices = irfft(grid, (gy, gx), (y, x)) * gain_y * gain_x
