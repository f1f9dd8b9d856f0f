// Dimension scales, by which netCDF and xarray know an axis's name. The caller holds the h5::Lock.
#pragma once

#include "formats/hdf5/new_file.hpp"
#include "formats/output.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail::h5 {

/// An attribute of a netCDF output's dim that stands for unnamed axes. netCDF shows none of a bare dim's.
inline constexpr const char* kUnnamedMark = "ferry_unnamed";

bool is_bare_dimension(hid_t dataset);
/// The NAME of its scale.
std::string bare_dimension_name(Index length);

/// The scale of each of the dataset's axes, or a null handle.
std::vector<Handle> open_scales(hid_t dataset);
/// One for each of the dataset's axes.
std::vector<Scale> read_scales(hid_t dataset);

/// Nothing unless it is a list of strings, or rows of characters as netCDF keeps them.
std::optional<Strings> read_labels(hid_t dataset);

/// For a plain HDF5 output whose datasets exist already. It adds the auxiliaries, and a scale in the root group for
/// each named dim.
void write_scales(NewFile& file, const OutputLayout& layout);

}  // namespace ferry::detail::h5
