#pragma once

#include "core/text.hpp"
#include "io/mosaic.hpp"
#include "system/file.hpp"

namespace ferry::detail::tiff {

/// Where a plane is stored.
struct PlaneAt {
  std::size_t member = 0;
  Index page = 0;  ///< Among those that are open of that member.

  bool operator==(const PlaneAt&) const = default;
};

/// The planes of an image, which are anywhere in the pages of several files.
struct PlaneTable {
  fs::path file;                               ///< The one that was opened.
  Shape stack;                                 ///< The axes that count planes.
  Strings dims;                                ///< Their names.
  std::vector<SourcePtr> members;              ///< As `open_pages_at` gives them, and all with the same kind of page.
  std::vector<std::optional<PlaneAt>> planes;  ///< In C order. Reading one that is absent throws.

  /// As in `t=3, z=0`.
  [[nodiscard]] std::string name_of(Index plane) const;
  /// Why an absent plane cannot be read.
  [[nodiscard]] std::string lack_of(Index plane) const;
  /// The absent planes, as pieces of `whole`, whose first axes are the stack. Of very many, only the first.
  [[nodiscard]] std::vector<Piece> absent_pieces(const DatasetInfo& whole) const;
};

/// Its axes are the table's stack, and then a page's four.
SourcePtr source_of_planes(PlaneTable table);

/// `shape` differs from its own only in axes of length 1.
SourcePtr reshaped(const SourcePtr& source, const Shape& shape);

}  // namespace ferry::detail::tiff
