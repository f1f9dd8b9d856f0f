// The variables of an output that no step computes, and that the first rank therefore writes with its structure.
#pragma once

#include "formats/hdf5/new_file.hpp"
#include "formats/output.hpp"

namespace ferry::detail {

/// Those of the layout whose names are free in the root group.
std::vector<const Auxiliary*> placed_auxiliaries(const OutputLayout& layout);

namespace h5 {

/// Copies all of them into a dataset of their shape and type, a slab at a time. The caller holds the Lock.
void write_values(NewFile& file, hid_t dataset, const Coordinates& values);

/// A contiguous dataset of the root group, with the values and their attributes.
Handle create_with_values(NewFile& file, const std::string& name, const Shape& shape, const Coordinates& values);

}  // namespace h5
}  // namespace ferry::detail
