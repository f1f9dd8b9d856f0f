// Where a netCDF-4 variable is more than its HDF5 dataset. The caller holds the h5::Lock.
#pragma once

#include "formats/hdf5/hdf5.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail::h5 {

/// The path of the variable that `dataset`, a placeholder for a dim, has pushed from its name. Throws if there is none.
std::string variable_behind(hid_t dataset, hid_t file, const std::string& name);

/// Gives `opened` what netCDF sees in the dataset, if it is a netCDF variable: its full length, and its default fill.
void apply_netcdf_rules(hid_t dataset, OpenedDataset& opened, const std::string& label);

/// NC_FILL_BYTE and its like.
std::optional<Element> default_fill(DType type);

}  // namespace ferry::detail::h5
