#pragma once

#include "formats/tiff/ome_set.hpp"
#include "io/mosaic.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail::tiff {

struct OpenedImage {
  OpenedDataset dataset;
  std::vector<Piece> absent;  ///< Planes that have no page.
};

/// One of its images at the finest level, with the shape that tifffile gives that series.
OpenedImage open_ome(const OmeSet& set, std::size_t number);

}  // namespace ferry::detail::tiff
