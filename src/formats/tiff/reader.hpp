#pragma once

#include "formats/tiff/raster.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail::tiff {

/// All of a file's pages but its previews, as one array with the shape that tifffile gives it. `is_unpacked`
/// applies its `own_packing`.
OpenedDataset open_pages(const fs::path& path, bool is_unpacked = false);

/// Some of a file's pages.
struct OpenedPages {
  SourcePtr stored;  ///< Its axes are the pages, planes of samples, rows, columns and samples.
  Raster raster;
  std::vector<fs::path> mask_files;
};
/// The pages with those `numbers`, which must be alike. `directories` has the offsets of all the file's pages.
OpenedPages open_pages_at(const fs::path& path, const std::vector<std::size_t>& directories, const Shape& numbers);

/// That of the first page.
std::string read_description(const fs::path& path);

}  // namespace ferry::detail::tiff
