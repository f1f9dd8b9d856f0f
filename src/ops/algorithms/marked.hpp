// Labels and positions of which some are missing.
#pragma once

#include "ops/value.hpp"

namespace ferry::detail::ops {

struct Marked {
  Value integers;
  Value is_missing;
};

/// Both as one term of 64-bit integers, which has `missing_mark` for each that is missing.
TermId with_marks(const Marked& parts);
/// Nothing unless the term is from `with_marks`.
std::optional<Marked> parts_of_marked(Graph& graph, TermId id);
/// As an int64 it is negative, and so in no group.
Number missing_mark(DType type);

/// The gaps in the positions of one call.
class MissingPositions {
 public:
  /// The integers, with 0 for each that is missing. Any other positions stay as they are.
  Value note(const Value& positions);
  /// Nothing if none can be.
  [[nodiscard]] const std::optional<Value>& where() const { return where_; }
  /// `picked`, with `blank` where a position was missing.
  [[nodiscard]] TermId blanked(TermId picked, TermId blank) const;

 private:
  std::optional<Value> where_;
};

}  // namespace ferry::detail::ops
