#pragma once

#include <string>
#include <vector>

#include "core/file.hpp"
#include "store/source.hpp"

namespace ferry {

struct OpenedDataset {
  SourcePtr source;
  std::vector<fs::path> files;  ///< Every file that its data or its path is in.
};

/// Opens a dataset for reading, by the fastest way that its layout allows. It reads none of its data.
OpenedDataset open_dataset(const fs::path& file, const std::string& name);

}  // namespace ferry
