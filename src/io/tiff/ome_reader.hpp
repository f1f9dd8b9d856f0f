#pragma once

#include "io/dataset.hpp"
#include "io/tiff/ome_set.hpp"

namespace ferry::detail::tiff {

/// One of its images at the finest level, with the shape that tifffile gives that series.
OpenedDataset open_ome(const OmeSet& set, std::size_t number);

}  // namespace ferry::detail::tiff
