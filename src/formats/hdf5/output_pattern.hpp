#pragma once

#include "formats/hdf5/output_structure.hpp"

namespace ferry::detail {

/// One output's structure, as a pattern for others that differ only in their provenance.
class OutputPattern {
 public:
  /// Of a file that libhdf5 has just made. `offsets` are its datasets'.
  OutputPattern(const fs::path& path, const OutputLayout& layout, std::vector<std::size_t> offsets);

  [[nodiscard]] const std::vector<std::size_t>& offsets() const { return structure_.offsets; }
  /// Whether libhdf5 would make the same file for `layout`, but for the provenance's characters.
  [[nodiscard]] bool suits(const OutputLayout& layout) const;
  /// Writes the structure for a layout that it suits.
  void write(const File& file, const Provenance& provenance) const;

 private:
  struct Text {
    std::string Provenance::* part;
    std::size_t piece;
    std::size_t at;
  };

  std::vector<OutputDataset> datasets_;
  Provenance provenance_;
  bool has_coordinates_;
  OutputStructure structure_;
  std::vector<Text> texts_;  // Those that occur exactly once.
};

}  // namespace ferry::detail
