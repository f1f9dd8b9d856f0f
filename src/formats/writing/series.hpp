#pragma once

#include "core/grid.hpp"
#include "formats/output.hpp"

namespace ferry::detail {

/// The files of an output whose name may have `{DIM}` or `{DIM:04}` in it: one for each index of those dims.
class Series {
 public:
  /// Throws for a dim that the dataset lacks.
  Series(const fs::path& pattern, const OutputDataset& dataset);

  /// False if it is one file with a plain name.
  [[nodiscard]] bool is_numbered() const { return !fields_.empty(); }
  [[nodiscard]] Index count() const { return grid_.count(); }
  /// The files count through their indices in the order of the dataset's axes.
  [[nodiscard]] fs::path file(Index number) const;
  /// The part of the dataset that one file holds.
  [[nodiscard]] const Shape& chunk() const { return grid_.cell_shape(); }
  /// The same, as a dataset without the axes that number the files.
  [[nodiscard]] const OutputDataset& image() const { return image_; }
  /// What is left of a longer series of ferry's: the files beyond the last along any dim, which are of the same run
  /// as the first.
  [[nodiscard]] std::vector<fs::path> stale_files() const;
  /// How many files of the first one's run follow each other along an axis, and at least 1. Nothing if that axis does
  /// not number the files.
  [[nodiscard]] std::optional<Index> length_on_disk(std::size_t axis) const;

 private:
  struct Field {
    std::string before;
    std::size_t axis;
    int width;
  };

  [[nodiscard]] fs::path file_at(const Shape& position) const;

  fs::path folder_;
  std::vector<Field> fields_;
  std::string ending_;
  Grid grid_{{}, {}};
  OutputDataset image_;
};

/// The fingerprint that an image's run began with; empty if it is none of ferry's.
std::string run_of_image(const fs::path& file);

}  // namespace ferry::detail
