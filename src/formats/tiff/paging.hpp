// How an output's axes become the pages of a TIFF file.
#pragma once

#include "formats/output.hpp"

namespace ferry::detail::tiff {

/// Whether an output of that name is OME-TIFF.
bool is_ome_name(const fs::path& path);

struct Paging {
  /// Throws if TIFF cannot hold the image's axes.
  Paging(const fs::path& path, const OutputDataset& image);

  Shape shape;
  /// A letter for each axis. y, x and s are a page's rows, columns and colours. The others count pages, and in OME-TIFF
  /// are t, c and z.
  std::string axes;
  bool is_ome = false;
  /// Why it is plain TIFF in spite of its name. Only work that an earlier release began may be so.
  std::string refusal;

  /// 1 if no axis has that letter.
  [[nodiscard]] Index length(char axis) const;
  [[nodiscard]] Index count() const { return volume(shape) / volume(page()); }
  /// The part of the array that one page holds.
  [[nodiscard]] Shape page() const;
  /// The array's axes as the file has them, slowest first.
  [[nodiscard]] std::vector<std::size_t> stored_order() const;
  /// Whether the file has the elements in the array's own order.
  [[nodiscard]] bool is_in_order() const;
  /// The elements of a page in the file's order, from `elements`, which hold `box` of the array.
  [[nodiscard]] std::string gather(const Box& page, const std::byte* elements, const Box& box, DType type) const;
};

}  // namespace ferry::detail::tiff
