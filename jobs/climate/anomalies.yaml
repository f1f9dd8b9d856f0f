# The mean of each month over many packed netCDF files, one for each year, and each year's departure from it.
params: {files: tas_*.nc, variable: tas}
inputs:
  # The dims and their coordinates come from the files.
  tas: {file: $files, dataset: $variable, stack: year, dtype: float32}
outputs:
  climatology: {file: anomalies.nc, attrs_from: tas}
  anomaly:
    file: anomalies.nc
    compression: gzip
    unlimited: [year]  # CDO skips a variable of four dims unless it can take the first as time.
    attrs_from: tas
    attrs: {long_name: anomaly of $variable, standard_name: ""}
steps:
  - compute: climatology = nanmean(tas, year)
  - compute: anomaly = tas - climatology
