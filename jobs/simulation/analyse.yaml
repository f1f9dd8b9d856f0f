# A periodic cube's vorticity, its energy spectrum, and the mass of its particles on its grid.
params: {snapshot: snapshot.h5}
inputs:
  u: {file: $snapshot, dims: [z, y, x]}
  v: {file: $snapshot, dims: [z, y, x]}
  w: {file: $snapshot, dims: [z, y, x]}
  position: {file: $snapshot, dims: [particle, axis]}
  mass: {file: $snapshot, dims: [particle]}
sizes: {kz: z, ky: y, kx: x // 2 + 1, shell: "max(z, y, x) + 1", corner: 8, cell: z * y * x}
outputs:
  vorticity: {file: analysis.h5, dims: [z, y, x], attrs: {long_name: magnitude of the curl}}
  spectrum: {file: analysis.h5, attrs: {long_name: kinetic energy at each wavenumber}}
  deposit: {file: analysis.h5}
steps:
  # Central differences.
  - compute: du_dy = (shift(u, y, 1, mode="wrap") - shift(u, y, -1, mode="wrap")) * y.total / 2
  - compute: du_dz = (shift(u, z, 1, mode="wrap") - shift(u, z, -1, mode="wrap")) * z.total / 2
  - compute: dv_dx = (shift(v, x, 1, mode="wrap") - shift(v, x, -1, mode="wrap")) * x.total / 2
  - compute: dv_dz = (shift(v, z, 1, mode="wrap") - shift(v, z, -1, mode="wrap")) * z.total / 2
  - compute: dw_dx = (shift(w, x, 1, mode="wrap") - shift(w, x, -1, mode="wrap")) * x.total / 2
  - compute: dw_dy = (shift(w, y, 1, mode="wrap") - shift(w, y, -1, mode="wrap")) * y.total / 2
  - compute: vorticity = sqrt((dw_dy - dv_dz)**2 + (du_dz - dw_dx)**2 + (dv_dx - du_dy)**2)

  # A real transform leaves out the mirror images of all its planes but the first and the middle one.
  - compute: power = abs(rfft(u, (z, y, x), (kz, ky, kx)))**2 + abs(rfft(v, (z, y, x), (kz, ky, kx)))**2
  - compute: power = power + abs(rfft(w, (z, y, x), (kz, ky, kx)))**2
  - compute: copies = where(2 * index(kx) % x.total == 0, 1, 2)
  - compute: wavenumber = sqrt((z.total * fftfreq(kz))**2 + (y.total * fftfreq(ky))**2 + index(kx)**2)
  - compute: spectrum = sum(power * copies, by=int32(rint(wavenumber)), into=shell) / (2.0 * cell**2)

  # Cloud in cell: a particle's mass goes to the eight points around it, the more to the nearer.
  - compute: length = where(index(axis) == 0, z.total, where(index(axis) == 1, y.total, x.total))
  - compute: point = floor(position * length) + (index(corner) >> index(axis) & 1)
  - compute: share = mass * prod(1 - abs(position * length - point), axis)
  - compute: stride = where(index(axis) == 0, y.total * x.total, where(index(axis) == 1, x.total, 1))
  - compute: in_cells = sum(share, by=sum(int64(point) % length * stride, axis), into=cell)
  - compute: deposit = take(in_cells, cell=(index(z) * y.total + index(y)) * x.total + index(x))
