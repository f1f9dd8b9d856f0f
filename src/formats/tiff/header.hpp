// What ferry reads of a TIFF file's directories without libtiff.
#pragma once

#include "formats/tiff/imagej.hpp"

namespace ferry::detail::tiff {

/// Where each page's directory is. It does not read their tags, as libtiff would.
std::vector<std::size_t> directories_of(const fs::path& path);
/// Of the first page. libtiff would round it to float32.
Resolution resolution_of(const fs::path& path);

}  // namespace ferry::detail::tiff
