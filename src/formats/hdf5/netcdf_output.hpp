// The structure of a netCDF-4 output, as netCDF's "File Format Specifications" lay it out in HDF5. libnetcdf does not
// write it: that may bring another libhdf5, takes long to load, and could not be kept from a full disk's errors.
// The caller holds the h5::Lock.
#pragma once

#include "formats/hdf5/new_file.hpp"
#include "formats/output.hpp"

namespace ferry::detail::h5 {

/// The properties with which such a file is created. It also sets the format's version in `access`.
Handle netcdf_creation(hid_t access);

/// Gives the offset of each contiguous dataset's data. The others have no chunks yet.
std::vector<std::size_t> write_netcdf(NewFile& file, const OutputLayout& layout);

/// The layout's datasets, under the paths that they have in HDF5.
std::vector<OutputDataset> stored_netcdf_datasets(const OutputLayout& layout);

/// Its numbers are of a type that netCDF-3 has, so that the file can be converted.
Attributes netcdf_provenance(const Provenance& provenance);

/// One text becomes characters, and several become strings.
void write_netcdf_attribute(hid_t object, const Attribute& attribute);

/// Whether the file of `object` is such an output. Another tool's copy of one is not.
bool is_netcdf_output(hid_t object);

}  // namespace ferry::detail::h5
