# jobs/tomography/fourier.yaml without its care for bad pixels, which the peers lack too, writing /z in ferry.h5.
params:
  scan: scan.h5
  offset: 0  # Of the rotation axis from the column w // 2, in pixels.
  beta: 7.89  # The window's shape, which suits its 4 cells on a grid of 1.5 times the slice.
inputs:
  proj:  {file: $scan, dataset: /exchange/data,       dims: [angle, h, w], dtype: float32}
  flats: {file: $scan, dataset: /exchange/data_white, dims: [f, h, w],     dtype: float32}
  darks: {file: $scan, dataset: /exchange/data_dark,  dims: [d, h, w],     dtype: float32}
  theta: {file: $scan, dataset: /exchange/theta,      dims: [angle], units: degrees}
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
  window: {dims: [tap, four], dtype: float32}
  views: {dims: [angle, four], dtype: float32}
  spectra: {dims: [angle, k, h], dtype: complex64}
  grid: {dims: [gy, gx, h], dtype: complex64}
outputs:
  z: {file: ferry.h5, dims: [h, y, x], dtype: float32, attrs: {units: 1/pixel}}
tile: {h: 8}  # Eight slices share their weights.
steps:
  - {kernel: kaiser_bessel, source: gridding.cu, args: [window, tap, $beta], threads: tap}
  - compute: turn = radians(float64(theta))

  # The ramp filter, from its impulse response, with the phase that moves the rotation axis to 0.
  - compute: distance = minimum(index(padded), padded - index(padded))
  - compute: impulse = where(distance == 0, 0.25, -(distance % 2) / (pi * distance)**2)
  - compute: ramp = complex64(real(rfft(impulse, padded, k)) * exp(2j * pi * index(k) * (w.total // 2 + offset) / padded) / padded)

  # Gridding multiplies each slice by the window's transform, along both dims.
  - compute: root = sqrt(beta**2 - (4 * pi * (index(x) - x // 2) / gy)**2)
  - compute: gain_x = float32(gy * root / (4 * sinh(root)))
  - compute: gain_y = take(gain_x, x=index(y))

  - compute: dark = mean(darks, d)
  - compute: flat = mean(flats, f) - dark
  - {kernel: weigh_angles, source: gridding.cu, args: [views, turn, angle], threads: angle}

  - compute: spectra = rfft(-log(maximum((proj - dark) / flat, 1e-6)), w, k) * ramp
  - kernel: gridding
    source: gridding.cu
    args: [grid, spectra, window, tap, views, angle, k, h, gy, y.total, x.total]
    threads: [gy, h / 8]
    split: h
  - compute: z = irfft(grid, (gy, gx), (y, x)) * gain_y * gain_x
