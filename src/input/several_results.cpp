#include "input/several_results.hpp"

#include "ops/registry.hpp"

namespace ferry::detail {
namespace {

// A call of the wrong form is left for binding to refuse.
void replace_by_part(ComputeSpec& step) {
  ExprNode& call = step.value.root;
  const auto found = ops::operations().find(call.text);
  if (call.type != ExprNode::Type::kCall || found == ops::operations().end() ||
      found->second.parts.size() != step.results)
    return;
  call.text = found->second.parts[step.result];
  step.result = 0;
  step.results = 1;
}

}  // namespace

std::vector<StepSpec> with_results_apart(std::vector<StepSpec> steps) {
  std::vector<StepSpec> all;
  std::vector<StepSpec> copies;
  for (StepSpec& step : steps) {
    if (auto* repeat = std::get_if<RepeatSpec>(&step)) repeat->steps = with_results_apart(std::move(repeat->steps));
    auto* compute = std::get_if<ComputeSpec>(&all.emplace_back(std::move(step)));
    if (compute == nullptr || compute->results == 1) continue;
    const std::string own = fmt::format("{} from step {}", compute->target.value, compute->number);
    const Expr copy{compute->value.source, compute->value.place, {.type = ExprNode::Type::kName, .text = own}};
    copies.emplace_back(
        ComputeSpec{.number = compute->number, .target = compute->target, .value = copy, .shown = compute->shown});
    if (compute->shown.empty()) compute->shown = compute->target.value;
    compute->target.value = own;
    const bool is_last = copies.size() == compute->results;
    replace_by_part(*compute);
    if (is_last) std::ranges::move(std::exchange(copies, {}), std::back_inserter(all));
  }
  return all;
}

}  // namespace ferry::detail
