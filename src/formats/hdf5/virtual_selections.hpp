// The selections that a virtual dataset's mappings are made of. The caller holds the h5::Lock.
#pragma once

#include "formats/hdf5/hdf5.hpp"
#include "io/selection.hpp"

namespace ferry::detail::h5 {

/// The selection along each axis, if it is one range or evenly spaced indices. An unlimited one reaches to the end.
std::optional<std::vector<Picks>> picks_of(hid_t space, const Shape& shape, bool& is_unlimited);

/// Those, or else the ranges around the selection.
std::vector<Picks> picks_around(hid_t space, const Shape& shape);

/// The shape that a source must have for a mapping from `taken` to `place`, where it has `shape`.
Shape shape_mapped_from(hid_t taken, hid_t place, Shape shape);

}  // namespace ferry::detail::h5
