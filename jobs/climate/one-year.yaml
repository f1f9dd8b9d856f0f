# Writes tas_YEAR.nc: a made-up year of monthly temperatures, packed in a way of its own, with a gap in the data.
params: {year: 2000}
sizes: {month: 12, lat: 36, lon: 72}
outputs:
  tas:
    file: tas_$year.nc
    dims: [month, lat, lon]
    dtype: int16
    compression: gzip
    attrs: {units: K, standard_name: air_temperature, scale_factor: 0.01, add_offset: $year.0e-1, _FillValue: -32768, coordinates: year}
    global_attrs: {Conventions: CF-1.9}
  date: {file: tas_$year.nc, dataset: year, attrs: {units: days since $year-07-01, standard_name: time, _FillValue: none}}
  month: {file: tas_$year.nc, attrs: {long_name: month}}
  lat: {file: tas_$year.nc, attrs: {units: degrees_north, standard_name: latitude}}
  lon: {file: tas_$year.nc, attrs: {units: degrees_east, standard_name: longitude}}
steps:
  - compute: date = 0.0
  - compute: month = index(month) + 1
  - compute: lat = 5 * index(lat) - 87.5
  - compute: lon = 5.0 * index(lon)
  - compute: seasons = 15 * sin(radians(lat)) * sin(radians(30 * month - 105))
  - compute: kelvin = 245 + 55 * cos(radians(lat)) + seasons + 0.03 * (year - 2000) + sin(radians(lon) + year)
  - compute: tas = where((index(lon) + year) % 31 == month, nan, kelvin)
