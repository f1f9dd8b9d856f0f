#pragma once

#include "formats/format.hpp"

namespace ferry::detail {

/// It reads netCDF-4 too.
const Format& hdf5_format();
/// That of a new output whose name ends in `.nc` or `.nc4`.
const Format& netcdf4_format();

}  // namespace ferry::detail
