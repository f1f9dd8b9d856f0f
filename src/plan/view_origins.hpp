// Which parts of a view show a given part of the array behind it.
#pragma once

#include "program/program.hpp"

namespace ferry::detail {

/// The array behind a chain of strided views, or nothing if it has another kind of view.
std::optional<ArrayId> strided_origin(const Program& program, ArrayId id);

/// The boxes of such a view that show something of `box` of its origin. They do not overlap, and leave out what only
/// repeats an edge. Nothing if they are very many.
std::optional<std::vector<Box>> boxes_showing(const Program& program, ArrayId id, const Box& box);

/// About how many elements of its origin the host reads for each of such a view's, since it reads through small gaps.
Index reading_factor(const Program& program, ArrayId id);

}  // namespace ferry::detail
