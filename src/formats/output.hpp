// What an output holds, in any format.
#pragma once

#include <map>
#include "core/attribute.hpp"
#include "io/source.hpp"
#include "metadata/coordinates.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// The version of the layout of an output file, which it records as `ferry_format`.
inline constexpr int kOutputFormat = 1;

/// What an output file records about the run that made it. The first three are JSON.
struct Provenance {
  std::string job;
  std::string kernels;
  std::string inputs;
  std::string fingerprint;   ///< Of those three: equal for two runs that give the same result.
  int corrections = 0;       ///< How many its ferry had.
  std::string dependencies;  ///< JSON of what else the result depends on. Earlier releases have none.
};

struct OutputDataset {
  std::string name;
  DatasetInfo info;
  Compression compression;
  Strings dims;  ///< Empty names for unnamed axes. A record's bytes are no axis.
  Attributes attributes;
  Strings unlimited;  ///< Those of its dims along which a netCDF file can grow.

  bool operator==(const OutputDataset&) const = default;
  [[nodiscard]] std::size_t element_bytes() const {
    return info.record.empty() ? size_of(info.type) : static_cast<std::size_t>(info.shape.back());
  }
};

/// A variable that says where an output's values lie, and that no step computes: an auxiliary coordinate, the bounds of
/// a coordinate, or a grid mapping. It is in the root group.
struct Auxiliary {
  std::string name;
  Strings dims;  ///< None for a scalar. No dataset need have them all, as for the two ends of bounds.
  Shape shape;
  Coordinates values;  ///< Of that shape, with their attributes. Labels are in C order.
};

/// Everything that an output file holds but its datasets' elements.
struct OutputLayout {
  std::vector<OutputDataset> datasets;
  std::map<std::string, Coordinates> coordinates;  ///< By dim.
  Provenance provenance;
  Attributes attributes;  ///< Of the whole file.
  std::vector<Auxiliary> auxiliaries;
};

/// Where the work on the output `path` is until it is complete. The other names of that work add `suffix` to it.
inline fs::path partial_path(const fs::path& path, std::string_view suffix = {}) {
  return path.string() + ".partial" + std::string(suffix);
}

/// An output's name, and the names of the work on it.
struct OutputPaths {
  fs::path name;
  int restarts = 0;  ///< How often it was begun again beside earlier work, which stays until the output is complete.

  /// What keeps its names apart from that work's: nothing, `.again`, `.again2` and so on.
  [[nodiscard]] std::string infix() const {
    return restarts == 0 ? "" : ".again" + (restarts == 1 ? "" : std::to_string(restarts));
  }
  [[nodiscard]] fs::path work(std::string_view suffix = {}) const {
    return partial_path(name, infix() + std::string(suffix));
  }
  /// While this file is there, an earlier run may still have the chunked work open.
  [[nodiscard]] fs::path doubt_mark() const { return work(".chunks") / "doubt"; }
};

/// The length of each file of an output's work, by its suffix.
using FileLengths = std::map<std::string, std::size_t>;

struct ChunkId {
  std::size_t dataset;
  Index chunk;
};

}  // namespace ferry::detail
