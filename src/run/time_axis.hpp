// The dates and bounds of a dim that `by=` or `block=` has made.
#pragma once

#include "formats/output.hpp"
#include "program/program.hpp"

namespace ferry::detail {

/// Groups of times as steps in time.
struct TimeAxis {
  bool is_climatology = false;  ///< Whether groups recur, as months do over several years.
  Attributes for_labels;        ///< What makes the labels dates, as in dated_labels.hpp. Empty if no units can.
  SourcePtr label_bounds;       ///< In those units. Null if they have none.
  Coordinates dates;            ///< In the times' own units, for a file in which the labels cannot be dates.
  SourcePtr bounds;             ///< Of those.
};

/// `bounds` are those of the `times`, in their units, or null, and may be a climatology's. Nothing if they are no
/// times, or too many.
std::optional<TimeAxis> time_axis_of(const Coordinates& labels, const MadeDim& made, const Coordinates& times,
                                     const SourcePtr& bounds, bool is_climatology);

/// The outer ends of each of `count` blocks of cells, which have two `bounds` each.
SourcePtr bounds_of_blocks(const SourcePtr& bounds, Index length, Index count, bool is_falling);

}  // namespace ferry::detail
