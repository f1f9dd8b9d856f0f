// Dataspaces. The caller holds the h5::Lock.
#pragma once

#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {

/// Whether the dataset has that axis, and no limit to its length.
bool can_grow(hid_t dataset, std::size_t axis);
/// A scalar has nothing to select.
void select_box(hid_t space, const Box& box);

}  // namespace ferry::detail::h5
