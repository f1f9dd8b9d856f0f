// Finding a dataset and the files behind it. The caller holds the h5::Lock.
#pragma once

#include "store/hdf5.hpp"

namespace ferry::h5 {

/// Opens the dataset at the absolute path `name`, or says which part of the path leads nowhere.
Handle find_dataset(hid_t file, const std::string& name);

/// Adds the files that hold a dataset's data to `files`. Throws if one is missing: libhdf5 would read a virtual
/// dataset's missing source as fill values.
void collect_files(hid_t dataset, std::vector<fs::path>& files);

}  // namespace ferry::h5
