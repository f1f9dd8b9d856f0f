// Parts of a dataset that should be there and are not, such as the last frames of a scan that was aborted. A dataset
// with such parts opens, so that the rest of it can be read.
#pragma once

#include "io/mosaic.hpp"

namespace ferry::detail {

/// An array that has only a shape. Reading it throws the cause.
SourcePtr absent(DatasetInfo info, Absence absence);
/// The same for a mosaic that is otherwise like `whole`.
Piece absent_piece(const DatasetInfo& whole, std::vector<Picks> place, Absence absence);

/// The first one, if any part of `source` is absent.
std::optional<Absence> absence_in(const Source& source);

/// Indices along one axis at which nothing is absent.
struct PresentRange {
  std::size_t axis = 0;
  Index start = 0;
  Index end = 0;
};

/// A long one, along the first axis that has any.
std::optional<PresentRange> present_range(const Source& source);

}  // namespace ferry::detail
