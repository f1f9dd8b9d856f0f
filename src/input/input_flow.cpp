#include "input/input_flow.hpp"

#include <utility>

#include "input/separate_grids.hpp"

namespace ferry::detail {

InputFlow::InputFlow(const Job& job, std::string dim) : dim_(std::move(dim)) {
  for (const ArraySpec& spec : job.arrays) {
    Names& own = inputs_[spec.name.value];
    if (spec.role != Role::kInput) continue;
    own.insert(spec.name_in_job());
    given_.insert(spec.name.value);
  }
  while (std::exchange(has_grown_, false)) {
    for (const ArraySpec& spec : job.arrays) {
      if (spec.init) add(spec.name.value, inputs_in(spec.init->root));
    }
    follow(job, job.steps);
  }
}

InputFlow::Names InputFlow::inputs_of(const std::string& array) const {
  const auto found = inputs_.find(array);
  return found == inputs_.end() ? Names{} : found->second;
}

bool InputFlow::are_combined(const std::string& a, const std::string& b) const {
  return std::ranges::any_of(combinations_, [&](const Names& names) { return names.contains(a) && names.contains(b); });
}

InputFlow::Names InputFlow::inputs_in(const ExprNode& node) {
  if (node.type == ExprNode::Type::kName) return inputs_of(node.text);
  if (node.type == ExprNode::Type::kAttribute) return {};  // An array's size says nothing of its values.
  Names all;
  for (const ExprNode& operand : node.operands) all.merge(inputs_in(operand));
  if (all.size() > 1) combinations_.insert(all);
  return !dim_.empty() && reduces_over(node, dim_) ? Names{} : all;
}

void InputFlow::add(const std::string& array, const Names& inputs) {
  if (given_.contains(array)) return;
  Names& own = inputs_[array];
  for (const std::string& input : inputs) has_grown_ |= own.insert(input).second;
}

void InputFlow::follow(const Job& job, const std::vector<StepSpec>& steps) {
  for (const StepSpec& step : steps) {
    if (const auto* repeat = std::get_if<RepeatSpec>(&step)) follow(job, repeat->steps);
    if (const auto* kernel = std::get_if<std::size_t>(&step)) follow(job.kernels[*kernel]);
    if (const auto* compute = std::get_if<ComputeSpec>(&step))
      add(compute->target.value, inputs_in(compute->value.root));
  }
}

// Before it is compiled, any of its arrays might be a result.
void InputFlow::follow(const KernelSpec& kernel) {
  Names all;
  for (const Expr& argument : kernel.args.value) all.merge(inputs_in(argument.root));
  for (const auto& constant : kernel.constants) all.merge(inputs_of(constant.second.value));
  if (all.size() > 1) combinations_.insert(all);
  for (const Expr& argument : kernel.args.value) {
    if (argument.root.type == ExprNode::Type::kName && inputs_.contains(argument.root.text))
      add(argument.root.text, all);
  }
}

}  // namespace ferry::detail
