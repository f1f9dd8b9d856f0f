#pragma once

#include "run/prepare.hpp"

namespace ferry::detail {

/// Refuses outputs that would collide with each other, or replace a file that the job reads.
void check_outputs(const PreparedJob& prepared);

/// Refuses what netCDF or OME-TIFF cannot hold. An earlier release's output or work may have that, and is let be.
void check_new_outputs(const PreparedJob& prepared);

/// Refuses an output, finished or not, that an earlier release wrote as HDF5 under a name that means another format.
void check_formats_of_names(const Job& job);

}  // namespace ferry::detail
