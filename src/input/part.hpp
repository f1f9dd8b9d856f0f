#pragma once

#include "input/input.hpp"
#include "io/dataset.hpp"

namespace ferry::detail {

/// One of the files of an input.
struct Part {
  Name file;
  OpenedDataset dataset;
  std::string coding;  ///< Of a packing that has not been applied.
  std::vector<std::optional<Coordinates>> coordinates;
};

/// Applies the input's `unpack` and `units` to each of its files.
void decode(const ArraySpec& spec, std::vector<Part>& parts, Inputs& all);

}  // namespace ferry::detail
