// What a job's netCDF outputs need beyond the others.
#pragma once

#include "input/input.hpp"
#include "resume/existing_output.hpp"

namespace ferry::detail {

/// Sets the unlimited dims of the file's datasets: those that its outputs list, or else those of the inputs.
void choose_unlimited_dims(const Program& program, const Inputs& inputs, OutputFile& file);

/// Refuses what netCDF cannot hold, if the file is netCDF.
void check_netcdf_output(const Program& program, const OutputFile& file);
/// The same, unless a release has left plain HDF5 under its name, which may be up to date or need only finishing.
void check_netcdf_output_if_new(const Program& program, const OutputFile& file);

}  // namespace ferry::detail
