# Writes day_YEAR.nc: a made-up year of daily temperatures, packed, with gaps, and with times that count from its start.
params: {year: 2000, calendar: standard, days: 366}
sizes: {time: $days, lat: 18, lon: 36}
outputs:
  tas:
    file: day_$year.nc
    dims: [time, lat, lon]
    dtype: int16
    compression: gzip
    attrs: {units: K, standard_name: air_temperature, scale_factor: 0.01, add_offset: 273.0, _FillValue: -32768}
    global_attrs: {Conventions: CF-1.9}
  time: {file: day_$year.nc, attrs: {units: days since $year-01-01, calendar: $calendar, standard_name: time}}
  lat: {file: day_$year.nc, attrs: {units: degrees_north, standard_name: latitude}}
  lon: {file: day_$year.nc, attrs: {units: degrees_east, standard_name: longitude}}
steps:
  - compute: time = index(time) + 0.5
  - compute: lat = 10 * index(lat) - 85.0
  - compute: lon = 10.0 * index(lon)
  - compute: seasons = 15 * sin(radians(lat)) * sin(2 * pi * (time / days - 0.29))
  - compute: weather = 3 * normal(time, lat, lon, seed=year)
  - compute: kelvin = 245 + 55 * cos(radians(lat)) + seasons + 0.03 * (year - 2000) + weather
  - compute: tas = where(random(time, lat, lon, seed=year + 10000) < 0.001, nan, kelvin)
