// What all reductions share.
#pragma once

#include "ops/algorithms/span.hpp"
#include "ops/reducers.hpp"
#include "ops/shared_code.hpp"

namespace ferry::detail::ops {

/// One use of a reduction, which knows what it runs over: dims, windows, blocks or groups.
class Reduction {
 public:
  Reduction(const OpCall& call, const Span& span, Dims removed)
      : call_(call), graph_(call.graph), span_(span), removed_(std::move(removed)) {}

  [[nodiscard]] const OpCall& call() const { return call_; }
  [[nodiscard]] const Span& span() const { return span_; }
  [[nodiscard]] Value value(TermId id) const { return {graph_, id}; }
  [[nodiscard]] DType type_of(TermId id) const { return graph_[id].type; }

  /// The totals. `values` are what the reducer's `of` takes, and elementwise functions of the operand. Of a Total with
  /// several fields it is the first.
  [[nodiscard]] TermId over(const std::vector<TermId>& values, const Reducer& reducer) const {
    return span_.over(values, reducer);
  }
  [[nodiscard]] TermId field(TermId totals, std::size_t number) const { return graph_.sibling(totals, number); }
  /// How many elements are in each total, as a float64.
  [[nodiscard]] TermId count() const { return cast(span_.count(graph_), DType::kFloat64); }
  /// Refuses the reduction `name` if all its totals would be of nothing.
  void require_elements(std::string_view name) const;

  /// An elementwise function.
  [[nodiscard]] TermId apply(std::string_view name, const std::vector<TermId>& values) const {
    return ops::apply(graph_, name, values);
  }
  [[nodiscard]] TermId cast(TermId id, DType type) const { return ops::cast(graph_, id, type); }
  /// As float64 or complex128, in which floating-point totals are kept.
  [[nodiscard]] TermId widest(TermId id) const;
  /// A Python float.
  [[nodiscard]] TermId number(double value) const { return python_number(graph_, value); }

 private:
  const OpCall& call_;
  Graph& graph_;
  const Span& span_;
  Dims removed_;
};

/// How a reduction differs from most.
struct ReductionForm {
  Strings keywords;        ///< Its own.
  std::string parameter;   ///< The name of an operand between `x` and the dims. Its dims come first in the result.
  bool is_ranked = false;  ///< Whether it uses Span::ranked.
};

/// The operation `name(x, DIM, ...)`. `of` gets `x`, and gives the result with NumPy's type.
Operation reduction(const std::string& name, const std::function<TermId(const Reduction&, TermId)>& of,
                    const ReductionForm& form = {});

}  // namespace ferry::detail::ops
