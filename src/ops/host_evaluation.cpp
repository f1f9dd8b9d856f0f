#include "ops/host_evaluation.hpp"

#include "core/promotion.hpp"
#include "ops/shared_code.hpp"

namespace ferry::detail::ops {
namespace {

// Rounds or wraps, as a kernel's cast does.
Number rounded_to(DType type, const Number& number) {
  return with_type(type, [&]<class T>(T) -> Number {
    if constexpr (kIsComplex<T>) {
      return number;
    } else if constexpr (std::is_same_v<T, Half>) {
      return detail::cast<double>(detail::cast<Half>(to_double(number)));
    } else {
      const auto* real = std::get_if<double>(&number);
      return as_number(real == nullptr ? from_number<T>(number) : fx::to<T>(*real));
    }
  });
}

}  // namespace

HostEvaluator::HostEvaluator(const Graph& graph, const std::vector<TermId>& roots) : graph_(graph) {
  for (const TermId id : graph.closure(roots)) {
    const Term& term = graph[id];
    if (is_complex(term.type)) fail("only a compute step can have a complex number");
    if (!can_compute(term)) fail("only elementwise functions can be used here");
    values_.resize(id + 1);
    if (term.form == Term::Form::kConstant) values_[id] = term.weak ? term.number : rounded_to(term.type, term.number);
    if (term.form != Term::Form::kConstant) terms_.push_back(id);
  }
}

bool HostEvaluator::can_compute(const Term& term) {
  return !is_complex(term.type) && term.shifts.empty() && term.picks.empty() &&
         (term.form != Term::Form::kApply || term.primitive->evaluate != nullptr);
}

void HostEvaluator::evaluate(const std::function<Number(TermId)>& leaf) {
  for (const TermId id : terms_) {
    const Term& term = graph_[id];
    if (term.form != Term::Form::kApply) {
      values_[id] = leaf(id);
      continue;
    }
    operands_.clear();
    for (const TermId operand : term.operands) operands_.push_back(values_[operand]);
    values_[id] = rounded_to(term.type, term.primitive->evaluate(graph_[term.operands.back()].type, operands_));
  }
}

}  // namespace ferry::detail::ops
