// Finding datasets. The caller holds the h5::Lock.
#pragma once

#include <map>

#include "core/box.hpp"
#include "core/text.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {

/// Opens the dataset at the absolute path `name`, or says which part of the path leads nowhere.
Handle find_dataset(hid_t file, const std::string& name);

/// As Format::find. A name that ends in `#` is found if it has numbered members.
Strings matching_names(hid_t file, const std::string& name);

/// The members of the group at `path` that are `stem` and then a number, by that number.
std::multimap<Index, std::string> numbered_members(hid_t file, const std::string& path, const std::string& stem);

/// The files that its external links name, whether or not they are there.
Strings linked_files(hid_t file);

/// Every dataset that a link leads to, but netCDF's placeholders for dims. Links to groups elsewhere are not followed.
Strings dataset_paths(hid_t file);

}  // namespace ferry::detail::h5
