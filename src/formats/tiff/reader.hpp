#pragma once

#include "metadata/dataset.hpp"

namespace ferry::detail::tiff {

/// All of a file's pages but its previews, as one array with the shape that tifffile gives it. `is_unpacked`
/// applies its `own_packing`.
OpenedDataset open_pages(const fs::path& path, bool is_unpacked = false);
/// The pages whose directories are at those offsets, which must be alike. Its axes are the pages, planes of samples,
/// rows, columns and samples.
SourcePtr open_pages_at(const fs::path& path, const std::vector<std::size_t>& directories);
/// That of the first page.
std::string read_description(const fs::path& path);

}  // namespace ferry::detail::tiff
