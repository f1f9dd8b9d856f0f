#pragma once

#include "core/checked.hpp"
#include "ops/algorithms/picking.hpp"
#include "ops/algorithms/totals.hpp"

namespace ferry::detail::ops {

/// What each result of a reduction runs over: some dims, a window, a block or a group.
class Span {
 public:
  virtual ~Span() = default;

  /// The totals of `values`, which are elementwise functions of the operand.
  [[nodiscard]] virtual TermId over(const Terms& values, const Reducer& reducer) const = 0;
  /// The keys that have each of `ranks` among the operand's `keys`, where there are any.
  [[nodiscard]] virtual Terms ranked(TermId keys, const Terms& ranks) const = 0;
  /// How many elements are in each, unless that varies.
  [[nodiscard]] virtual std::optional<Index> size() const = 0;
  /// The same as an int64, in any case.
  [[nodiscard]] virtual TermId count(Graph& graph) const {
    return graph.constant(Integer{checked(size())}, DType::kInt64, false, false);
  }
};

/// A reduction's call, as far as it is the same for all.
struct SpannedOperand {
  std::unique_ptr<Span> span;
  TermId x;     ///< It may have another type than the user's.
  Dims result;  ///< In order.
};

SpannedOperand over_dims(Graph& graph, TermId x, const Dims& removed);
/// These three read the keywords. With `is_ranked`, the span is for `ranked`, and for few totals.
SpannedOperand over_windows(const OpCall& call, TermId x, const Dims& dims, bool is_ranked);
SpannedOperand over_blocks(const OpCall& call, TermId x, const Dims& dims);
SpannedOperand over_groups(const OpCall& call, TermId x, const Dims& removed);

/// `x`, broadcast against the call's `by=`.
TermId beside_labels(const OpCall& call, TermId x);

}  // namespace ferry::detail::ops
