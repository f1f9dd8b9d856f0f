#pragma once

#include "expr/evaluate.hpp"
#include "input/manifest.hpp"
#include "program/graph.hpp"
#include "system/cancel_token.hpp"

namespace ferry::detail {

/// The arrays that a condition uses, by the names that it has for them. Each has one value for each index, or no dims.
using Columns = std::map<std::string, SourcePtr>;

/// `time.values` or `energy`.
std::string column_name(const ExprNode& node);

/// A slice's condition: a formula over one dim, as far as the host can evaluate it.
class Condition {
 public:
  /// `numbers` gives its other names. It borrows `expr`.
  Condition(const Expr& expr, const Columns& columns, const std::string& dim, Index size, const Lookup& numbers,
            const std::map<std::string, std::string, std::less<>>& params);

  /// Whether it has an operation whose rule for NaN or infinity is Correction::kNanInCondition.
  [[nodiscard]] bool has_corrected_nan_rule() const { return has_corrected_nan_rule_; }
  [[nodiscard]] FoundRows matches(const CancelToken& cancel) const;

 private:
  class Reader;
  using Totals = std::map<TermId, Number>;  // The terms without dims: loads, and reductions' results.

  /// Gives `visit` the term's value at each index. It returns whether it has met NaN or infinity.
  bool for_each_row(TermId term, const Totals& totals, const CancelToken& cancel,
                    const std::function<void(Index, const Number&)>& visit) const;

  const Expr& expr_;
  Index size_;
  std::vector<SourcePtr> sources_;  // For the program's arrays.
  Program program_;
  Graph graph_{program_};
  TermId root_ = 0;
  bool has_corrected_nan_rule_ = false;
};

}  // namespace ferry::detail
