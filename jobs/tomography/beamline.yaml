# From raw frames to 8-bit slices, with the corrections that a beamline applies.
params:
  scan: scan.h5
  entry: "*"  # Of an NXtomo file that has several.
  detector: /$entry/instrument/detector
  offset: .nan  # Of the rotation axis from the column w // 2, in pixels, if it is not to be found.
  zinger: 0.1   # A pixel goes if it exceeds the median of its 3 x 3 by this share of the open beam.
  paganin: 0.5  # delta / beta * wavelength * distance / (4 pi), in square pixels; 0 for no filter.
  stripe: 11    # Wider than twice the widest stripe, in pixels.
  tail: 0.001   # The share of the voxels that is black, and the share that is white.
  fourier: 0    # 1 for Fourier reconstruction in place of back-projection. It is far faster for wide scans.
  beta: 7.89    # The shape of its window.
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
  margin: 8 + ceil(8 * sqrt(paganin))  # So that Paganin's filter does not wrap round.
  tall: 16 * ceil((h + 2 * margin) / 16)
  wide: 64 * ceil((w + 2 * margin) / 64)
  kh: tall
  kw: wide // 2 + 1
  padded: 2 ** ceil(log2(2 * w))
  k: padded // 2 + 1
  y: w
  x: w
  two: 2
  other: angle
  gy: 128 * ceil(1.5 * w / 128)
  gx: gy // 2 + 1
  tap: 1024
  four: 4
scratch:
  measured: {dims: [angle, h, w], dtype: float32}
  filled: {like: measured}
  nearest: {dims: [angle], dtype: int32}
  filtered: {dims: [h, angle, w], dtype: float32}
  turns: {dims: [angle, two], dtype: float32}
  window: {dims: [tap, four], dtype: float32}
  views: {dims: [angle, four], dtype: float32}
  spectra: {dims: [angle, k, h], dtype: complex64}
  grid: {dims: [gy, gx, h], dtype: complex64}
outputs:
  centre: {file: slices.h5, dtype: float32, attrs: {long_name: column of the rotation axis}}
  sinogram: {file: slices.h5, like: measured}
  slices: {file: slices.h5, dims: [h, y, x], dtype: float32, compression: gzip, attrs: {units: 1/pixel}}
  black: {file: slices.h5}
  white: {file: slices.h5}
  grey: {file: slices.h5, like: slices, dtype: uint8, compression: gzip}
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
  - compute: usual = nanmedian(where(isnan(beam), nan, counts), h, w, window=3)
  - compute: measured = (where(counts - usual > zinger * beam, usual, counts) - dark) / beam

  # Such pixels are interpolated, and a view that has no others is replaced by the nearest.
  - compute: is_seen = any(isfinite(measured), h, w)
  - {kernel: inpaint, source: inpaint.cu, args: [filled, measured, angle, h, w, 1], threads: [w, h, angle], split: angle}
  - {kernel: nearest_views, source: inpaint.cu, args: [nearest, turn, is_seen, angle], threads: angle}

  # Paganin et al. (2002).
  - compute: waves = rfft(take(filled, h=index(tall) - margin, w=index(wide) - margin, mode="edge"), (tall, wide), (kh, kw))
  - compute: damping = float32(1 / (1 + paganin * (2 * pi)**2 * (fftfreq(kh)**2 + rfftfreq(kw, wide)**2)))
  - compute: retrieved = irfft(waves * damping, (kh, kw), (tall, wide))
  - compute: passed = take(retrieved, tall=index(h) + margin, wide=index(w) + margin)
  - compute: atten = take(-log(maximum(passed, 1e-6)), angle=nearest)

  # Vo, Atwood and Drakopoulos (2018): with each column sorted, a stripe stands out from its neighbours.
  - compute: rank = argsort(argsort(atten, angle), angle)
  - compute: sinogram = take(median(sort(atten, angle), w, window=stripe, mode="symmetric"), angle=rank)

  # Opposite views are mirror images, so their convolution peaks at twice the axis's column.
  - compute: miss = abs((float64(theta) - take(theta, angle=index(other))) % 360 - 180)
  - compute: first = argmax(min(miss, other) < min(miss) + 1e-3, angle)
  - compute: opposite = argmin(take(miss, angle=first), other)
  - compute: match = rfft(take(atten, angle=first), w, k) * rfft(take(atten, angle=opposite), w, k)
  - compute: mirror = argmax(irfft(sum(match, h), k, padded), padded) / 2

  # A scan of less than half a turn has none. Its centre of mass swings about the axis, and least squares remove the swing.
  - compute: mass_at = sum(atten * float32(index(w)), h, w) / sum(atten, h, w)
  - compute: along = cos(turn - mean(turn))
  - compute: across = sin(turn - mean(turn)) - along * sum(along * sin(turn - mean(turn))) / sum(along**2)
  - compute: still = 1 - along * sum(along) / sum(along**2) - across * sum(across) / sum(across**2)
  - compute: found = where(min(miss) < 2 + 360 / angle.total, mirror, sum(still * mass_at) / sum(still))
  - compute: centre = where(isnan(offset), found, w.total // 2 + offset)

  # The ramp filter, from its impulse response: sampling |frequency| would shift the slices' mean.
  - compute: distance = minimum(index(padded), padded - index(padded))
  - compute: impulse = where(distance == 0, 0.25, -(distance % 2) / (pi * distance)**2)
  - compute: ramp = real(rfft(impulse, padded, k))

  - repeat: 1 - fourier
    steps:
      - compute: turns = take(views, four=index(two))
      - compute: weight = take(views, four=2) * angle.total / pi
      - compute: filtered = irfft(rfft(sinogram, w, k) * float32(ramp), k, w) * weight
      - kernel: backproject
        source: backproject.cu
        args: [slices, filtered, turns, h, angle, w, y, y.offset, y.total, x, centre]
        threads: [x, y, h]
        split: [h, y]

  - repeat: fourier  # As in fourier.yaml.
    steps:
      - {kernel: kaiser_bessel, source: gridding.cu, args: [window, tap, $beta], threads: tap}
      - compute: centring = complex64(ramp * exp(2j * pi * index(k) * centre / padded) / padded)
      - compute: root = sqrt(beta**2 - (4 * pi * (index(x) - x // 2) / gy)**2)
      - compute: gain_x = float32(gy * root / (4 * sinh(root)))
      - compute: gain_y = take(gain_x, x=index(y))
      - compute: spectra = rfft(sinogram, w, k) * centring
      - kernel: gridding
        source: gridding.cu
        args: [grid, spectra, window, tap, views, angle, k, h, gy, y.total, x.total]
        threads: [gy, h / 8]
        split: h
      - compute: slices = irfft(grid, (gy, gx), (y, x)) * gain_y * gain_x

  - compute: black = quantile(slices, tail)
  - compute: white = quantile(slices, 1 - tail)
  - compute: grey = where(slices > black, rint(255 * minimum((slices - black) / (white - black), 1)), 0)
