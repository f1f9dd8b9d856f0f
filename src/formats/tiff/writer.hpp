#pragma once

#include "formats/output_writer.hpp"
#include "formats/tiff/paging.hpp"

namespace ferry::detail::tiff {

/// For a file for each index of some dims.
std::unique_ptr<OutputWriter> series_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets);

/// For one file of any size. Without chunks all ranks write their pages in place. With them they encode the pages, and
/// the first rank puts those together.
std::unique_ptr<OutputWriter> stack_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets);

}  // namespace ferry::detail::tiff
