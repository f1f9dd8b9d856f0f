#pragma once

#include "formats/output_writer.hpp"

namespace ferry::detail::zarr {

/// For a store of version 3, with consolidated metadata.
std::unique_ptr<OutputWriter> store_writer(const OutputPaths& paths, std::vector<OutputDataset> datasets);

}  // namespace ferry::detail::zarr
