#pragma once

#include "formats/hdf5/hdf5.hpp"
#include "formats/outline.hpp"

namespace ferry::detail::h5 {

/// The caller holds the h5::Lock.
Outline outline_of(hid_t dataset);

}  // namespace ferry::detail::h5
