#pragma once

#include "store/output_file.hpp"

namespace ferry::detail {

/// The bytes of a new output file, without its contiguous datasets' data.
class OutputPattern {
 public:
  /// Of a file that libhdf5 has just made. `offsets` are its datasets'.
  OutputPattern(const fs::path& path, const OutputLayout& layout, std::vector<std::size_t> offsets);

  [[nodiscard]] const std::vector<std::size_t>& offsets() const { return offsets_; }
  /// Whether libhdf5 would make the same file for `layout`, but for the provenance's characters.
  [[nodiscard]] bool suits(const OutputLayout& layout) const;
  /// Writes the structure for a layout that it suits, or for its own. The data in between is left alone, and
  /// so is what follows, up to the offset `kept`.
  void write(const File& file, const Provenance& provenance, std::size_t kept = 0) const;

 private:
  struct Piece {
    std::size_t offset;
    std::string bytes;
  };
  struct Text {
    std::string Provenance::* part;
    std::size_t piece;
    std::size_t at;
  };

  std::vector<OutputDataset> datasets_;
  Provenance provenance_;
  bool has_coordinates_;
  std::vector<std::size_t> offsets_;
  std::size_t size_;
  std::vector<Piece> pieces_;
  std::vector<Text> texts_;  // Those that occur exactly once.
};

}  // namespace ferry::detail
