// Inherited attributes that a job has made untrue.
#pragma once

#include "input/auxiliaries.hpp"

namespace ferry::detail {

/// Removes what states the range of the values that a variable had, or how they were stored.
void drop_ranges(Attributes& attributes);

/// Of coordinates that are no longer all there, or not in their order: removes what states their extent or spacing.
void drop_spacing(Attributes& attributes);

/// Which of an input's extents are no longer those of an output file.
struct LostExtents {
  bool space = false;
  bool time = false;
};
bool is_stale_global(const Attribute& attribute, const LostExtents& lost);

/// An input's `cell_methods` with the job's names for dims. Nothing if it is about one that `is_kept` denies.
std::optional<std::string> cell_methods_for(const std::string& methods, const Auxiliaries& input,
                                            const std::function<bool(const std::string&)>& is_kept);

/// Removes the marks for missing values from coordinates that have no missing value.
void drop_unused_marks(Coordinates& coordinates);

}  // namespace ferry::detail
