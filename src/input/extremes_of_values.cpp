#include "input/extremes_of_values.hpp"

#include "expr/evaluate.hpp"
#include "expr/ufuncs.hpp"
#include "input/integer_formulas.hpp"

namespace ferry::detail {
namespace {

class ExtremesRenamer {
 public:
  ExtremesRenamer(const Job& job, const std::map<std::string, Input>& inputs) {
    for (const auto& entry : inputs) add_dims(entry.second.dims);
    for (const auto& entry : job.sizes) dims_.insert(entry.first.value);
    add_dims(job.into_dims);
    for (const auto& entry : job.params) values_.insert(entry.first);
    for_each_formula(job.steps, [&](const ComputeSpec& step) { values_.insert(step.target.value); });
    for (const ArraySpec& spec : job.arrays) {
      values_.insert(spec.name.value);
      if (spec.dims) add_dims(spec.dims->value);
      if (spec.axes) add_dims(spec.axes->value);
    }
  }

  void rename(std::vector<StepSpec>& steps) const {
    for (StepSpec& step : steps) {
      if (auto* repeat = std::get_if<RepeatSpec>(&step)) rename(repeat->steps);
      if (auto* compute = std::get_if<ComputeSpec>(&step)) rename(compute->value.root);
    }
  }

  void rename(ExprNode& node) const {
    for (ExprNode& operand : node.operands) rename(operand);
    if (node.type != ExprNode::Type::kCall || node.operands.size() < 2) return;
    const ExprNode& second = node.operands[1];
    const ExprNode& digits = second.type == ExprNode::Type::kUnary ? second.operands[0] : second;
    if (node.operands.size() == 2 && digits.type == ExprNode::Type::kNumber && could_be_an_axis(digits.number)) return;
    const Ufunc* function = find_ufunc(node.text);
    if (function != nullptr && function->reduction == node.text &&
        std::all_of(node.operands.begin() + 1, node.operands.end(),
                    [&](const ExprNode& each) { return is_value(each); }))
      node.text = function->name;
  }

 private:
  void add_dims(const std::vector<Name>& names) {
    for (const Name& name : names) dims_.insert(name.value);
  }

  [[nodiscard]] bool is_value(const ExprNode& node) const {
    using enum ExprNode::Type;
    if (node.type != kName) return node.type != kKeyword && node.type != kTuple && node.type != kWord;
    return !dims_.contains(node.text) && (values_.contains(node.text) || builtin_constant(node.text));
  }

  std::set<std::string> dims_;
  std::set<std::string> values_;
};

}  // namespace

void rename_extremes_of_values(Job& job, const std::map<std::string, Input>& inputs) {
  const ExtremesRenamer renamer(job, inputs);
  renamer.rename(job.steps);
  for (ArraySpec& spec : job.arrays) {
    if (spec.init) renamer.rename(spec.init->root);
  }
}

}  // namespace ferry::detail
