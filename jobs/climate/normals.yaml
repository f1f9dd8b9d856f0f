# Monthly normals of daily files on any calendar, and the anomalies, extremes and global mean that follow from them.
params: {files: day_*.nc, variable: tas, first: 1991, last: 2020, window: 31, percent: 90}
inputs:
  tas: {file: $files, dataset: $variable, concat: time}
outputs:
  normals: &result {file: normals.nc, attrs_from: tas}
  extreme: *result
  anomaly: &departure {file: normals.nc, attrs_from: tas, attrs: {long_name: anomaly of $variable, standard_name: ""}}
  smooth: *departure
  global_mean: *departure
  # CDO reads one time axis in a file, so it gets the months in a file of their own.
  monthly: {file: climatology.nc, dataset: $variable, attrs_from: tas}
steps:
  - compute: in_period = (time.year >= first) & (time.year <= last)
  - compute: normals = nanmean(tas, time, by=where(in_period, time.month, nan), into=month)
  - compute: monthly = normals
  - compute: anomaly = tas - sel(normals, month=time.month)
  - compute: smooth = nanmean(anomaly, time, window=window, mode="constant", fill=nan)
  - compute: extreme = nanquantile(tas, percent / 100, time)
  - compute: weight = where(isnan(anomaly), 0, cos(radians(lat.values)))
  - compute: global_mean = nansum(weight * anomaly, lat, lon) / sum(weight, lat, lon)
