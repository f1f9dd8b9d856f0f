// Telling a netCDF-4 variable from a plain HDF5 dataset. The caller holds the h5::Lock.
#pragma once

#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {

enum class NetcdfSigns {
  kNone,
  kStated,    ///< By one of the attributes that libnetcdf has written since 4.4, or that mark the classic model.
  kInferred,  ///< From how it was made.
};

/// `scales` are the dataset's.
NetcdfSigns netcdf_signs(hid_t dataset, const std::vector<Handle>& scales);

}  // namespace ferry::detail::h5
