// What an HDF5 output records of its parts and their values.
#pragma once

#include "formats/hdf5/hdf5.hpp"
#include "formats/writing/seal.hpp"

namespace ferry::detail::h5 {

/// A new file's first attribute, which so lies near its start. `write_seal` fills it in.
Attribute blank_seal(const std::vector<OutputDataset>& datasets);
/// The record of all that a new file holds, of which `datasets` are yet to be written. The caller holds the Lock.
Attribute record_of_parts(hid_t file, const std::vector<OutputDataset>& datasets);
/// For a complete file that libhdf5 has closed.
void write_seal(const File& file, const std::vector<OutputDataset>& datasets, const std::vector<Checksum>& checksums);
/// The same for a netCDF output.
void write_netcdf_seal(const File& file, const std::vector<OutputDataset>& datasets,
                       const std::vector<Checksum>& checksums);

/// Nothing if it has no seal.
std::optional<OutputCondition> sealed_condition(const fs::path& path, const ReadingContext& context);

}  // namespace ferry::detail::h5
