// An input's files, on their way to being one array.
#pragma once

#include "input/input.hpp"
#include "metadata/dataset.hpp"

namespace ferry::detail {

/// One of the files of an input.
struct Part {
  Name file;
  OpenedDataset dataset;
  std::string coding;  ///< Of a packing that has not been applied.
  std::vector<std::optional<Coordinates>> coordinates;
  std::optional<std::size_t> bounded_axis;   ///< As in FoundDataset.
  std::map<std::size_t, Picks> reorderings;  ///< What has given it the first file's order, by axis.

  /// Nothing if the axis has none, or they cannot be read.
  [[nodiscard]] std::optional<Coordinates> coordinates_along(std::size_t axis) const {
    return axis < coordinates.size() ? coordinates[axis] : std::nullopt;
  }
};

/// All of them.
struct FileSet {
  const ArraySpec* spec = nullptr;
  std::vector<Part> parts;
  std::vector<Name> dims;                  ///< Of each part.
  std::optional<std::size_t> concat_axis;  ///< The axis that `concat` names.
  const PlannedOutputs* planned = nullptr;
};

/// An input from the caller's memory.
Input open_given(const ArraySpec& spec);
/// In the order of their names.
FileSet open_files(const ArraySpec& spec, const PlannedOutputs& planned, Inputs& all);
/// Puts each pattern's files in the order of their coordinates, and refuses those that overlap.
void order_files(std::vector<FileSet>& inputs, Inputs& all);
/// Applies the input's `unpack` and `units` to each of its files.
void decode(const ArraySpec& spec, std::vector<Part>& parts, Inputs& all);
/// The coordinates of the whole along one of its parts' axes. It reorders the parts that have them in another order.
std::optional<Coordinates> join_coordinates(FileSet& files, std::size_t axis, Inputs& all);
/// Of an input that has its dims and their coordinates. It refuses files that are on different grids.
Auxiliaries find_auxiliaries(const FileSet& files, const Input& input, Inputs& all);
/// The input, up to its slice.
Input join_files(FileSet files, Inputs& all);

}  // namespace ferry::detail
