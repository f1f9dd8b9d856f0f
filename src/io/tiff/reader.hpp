#pragma once

#include "io/dataset.hpp"

namespace ferry::detail::tiff {

/// All of a file's pages but its previews, as one array with the shape that tifffile gives it. `is_unpacked`
/// applies its `own_packing`.
OpenedDataset open_pages(const fs::path& path, bool is_unpacked = false);
/// That of the first page.
std::string read_description(const fs::path& path);

}  // namespace ferry::detail::tiff
