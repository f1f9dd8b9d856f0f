#pragma once

#include "metadata/dataset.hpp"

namespace ferry::detail {

/// As Format::open, for a name that ends in `#`: the datasets that have a number in its place, joined along their first
/// axis. A Dectris master file links to its frames so. If there are none, the name is taken as it is.
OpenedDataset open_numbered(const fs::path& file, const std::string& name, const std::string& field);

}  // namespace ferry::detail
