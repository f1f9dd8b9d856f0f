# Writes scan.h5: a made-up scan of ellipsoids in the Data Exchange layout, with an uneven beam and drifting pixels.
sizes: {angle: 360, h: 8, w: 256, f: 4}
inputs:
  # Each ellipsoid's density, semi-axes, centre and tilt, in half widths of the detector and in degrees.
  density: {dims: [e], values: [1.6, -1.0, -0.35, -0.35, 0.5, 0.7, 0.7]}
  a:       {dims: [e], values: [0.72, 0.66, 0.12, 0.17, 0.2, 0.05, 0.04]}
  b:       {dims: [e], values: [0.9, 0.84, 0.3, 0.38, 0.16, 0.05, 0.07]}
  x0:      {dims: [e], values: [0, 0, 0.27, -0.25, 0, -0.12, 0.14]}
  y0:      {dims: [e], values: [0, -0.01, 0, 0, 0.55, -0.6, -0.58]}
  tilt:    {dims: [e], values: [0, 0, -20, 20, 0, 0, 30]}
outputs:
  data:  {file: scan.h5, dataset: /exchange/data,       dims: [angle, h, w], dtype: uint16, compression: gzip}
  white: {file: scan.h5, dataset: /exchange/data_white, dims: [f, h, w],     dtype: uint16}
  dark:  {file: scan.h5, dataset: /exchange/data_dark,  dims: [f, h, w],     dtype: uint16}
  theta: {file: scan.h5, dataset: /exchange/theta, attrs: {units: degrees}}
steps:
  - compute: theta = index(angle) * 180 / angle
  - compute: offset = (index(w) - w // 2) / (w / 2) - x0 * cos(radians(theta)) - y0 * sin(radians(theta))
  - compute: reach = (a * cos(radians(theta - tilt)))**2 + (b * sin(radians(theta - tilt)))**2
  - compute: chord = 2 * a * b / reach * sqrt(maximum(reach * (1 - (index(h) / (4 * h))**2) - offset**2, 0))
  - compute: beam = 30000 + 6000 * cos(index(w) / 40 + index(h))
  - compute: drift = 1 + 0.012 * (index(w) * 7919 % 23 == 0)
  - compute: dark = 100
  - compute: white = dark + beam
  - compute: data = 100 + beam * drift * exp(-sum(density * chord, e))
