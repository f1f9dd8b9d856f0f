#pragma once

#include "formats/tiff/ome_set.hpp"
#include "formats/tiff/raster.hpp"
#include "io/mosaic.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail::tiff {

struct OpenedImage {
  OpenedDataset dataset;
  std::vector<Piece> absent;     ///< Planes that have no page.
  std::optional<Raster> raster;  ///< Of all its files' pages, if it is yet to describe `dataset`.
};

/// One of its images at the finest level, with the shape that tifffile gives that series. `is_unpacked` applies
/// its `own_packing`.
OpenedImage open_ome(const OmeSet& set, std::size_t number, bool is_unpacked);

}  // namespace ferry::detail::tiff
