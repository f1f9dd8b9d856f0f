#include "ops/reduction.hpp"

#include "core/promotion.hpp"

namespace ferry::detail::ops {
namespace {

SpannedOperand spanned(const OpCall& call, TermId x, const Dims& removed, bool is_ranked) {
  const Operand* kind = nullptr;
  for (const Operand& given : call.keywords) {
    if (given.keyword != "window" && given.keyword != "block" && given.keyword != "by") continue;
    if (kind != nullptr)
      given.refuse(fmt::format("{}= and {}= cannot be combined; use two calls", kind->keyword, given.keyword));
    kind = &given;
  }
  const std::string_view name = kind == nullptr ? std::string_view() : kind->keyword;
  for (const Operand& given : call.keywords) {
    if ((given.keyword == "mode" || given.keyword == "fill" || given.keyword == "origin") && name != "window")
      given.refuse(given.keyword + "= needs window=");
    if (given.keyword == "into" && name != "block" && name != "by") given.refuse("into= needs block= or by=");
    if (given.keyword == "remainder" && name != "block") given.refuse("remainder= needs block=");
  }
  if (name == "window") return over_windows(call, x, removed, is_ranked);
  if (name == "block") return over_blocks(call, x, removed);
  return name == "by" ? over_groups(call, x, removed) : over_dims(call.graph, x, removed);
}

}  // namespace

void Reduction::require_elements(std::string_view name) const {
  if (span_.size() == 0) fail("there is no {} of nothing, and {} is empty", name, graph_.program().names_of(removed_));
}

TermId Reduction::widest(TermId id) const { return cast(id, promote(type_of(id), DType::kFloat64)); }

Operation reduction(const std::string& name, const std::function<TermId(const Reduction&, TermId)>& of,
                    const ReductionForm& form) {
  const auto build = [=](const OpCall& call) {
    const std::size_t first = form.parameter.empty() ? 1 : 2;
    call.expect(first, SIZE_MAX);
    Graph& graph = call.graph;
    const TermId value = beside_labels(call, call.array(call.operands[0]));
    const Dims removed = call.operands.size() == first ? graph[value].dims : call.dims_of(value, first);
    const SpannedOperand operand = spanned(call, value, removed, form.is_ranked);
    const TermId result = of({call, *operand.span, removed}, operand.x);
    // The result is stored in whichever order is fastest, but its dims keep the order of the operand's.
    return graph.broadcast(result, joined(without(graph[result].dims, operand.result), operand.result));
  };
  Strings keywords{"window", "origin", "mode", "fill", "block", "remainder", "by", "into"};
  keywords.insert(keywords.end(), form.keywords.begin(), form.keywords.end());
  return {name, fmt::format("{}(x, {}DIM, ...)", name, form.parameter.empty() ? "" : form.parameter + ", "), build,
          false, keywords};
}

}  // namespace ferry::detail::ops
