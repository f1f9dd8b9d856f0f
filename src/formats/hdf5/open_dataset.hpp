#pragma once

#include "metadata/dataset.hpp"

namespace ferry::detail {

/// As Format::open. `depth` counts the virtual datasets on the way to it.
OpenedDataset open_dataset(const fs::path& file, const std::string& name, const std::string& field = {}, int depth = 0);

}  // namespace ferry::detail
