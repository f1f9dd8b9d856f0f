#include "input/factors.hpp"

#include <cmath>

#include "core/promotion.hpp"
#include "expr/evaluate.hpp"
#include "input/integer_formulas.hpp"

namespace ferry::detail {
namespace {

// With `window`, `block` or `by` it would be another number in each place.
bool is_extreme(const ExprNode& node) {
  static const Strings names{"min", "max", "nanmin", "nanmax", "quantile", "nanquantile"};
  return node.type == ExprNode::Type::kCall && std::ranges::count(names, node.text) > 0 &&
         std::ranges::count(node.operands, ExprNode::Type::kKeyword, &ExprNode::type) == 0;
}

std::optional<Factor> factor_from_numbers(const ExprNode& node, const std::vector<Factor>& operands) try {
  Expr expr{.root = {.type = node.type, .text = node.text}};
  for (const Factor& operand : operands) expr.root.operands.push_back({.number = operand.value});
  return Factor{to_double(evaluate(expr, {}))};
} catch (const Error&) {
  return std::nullopt;  // Only arrays have that function.
}

std::optional<Factor> factor_from_ranges(const std::string& name, const std::vector<Factor>& operands) {
  const Factor& a = operands.front();
  const Factor& b = operands.back();
  if (name == "*" || name == "multiply") return Factor{a.value * b.value, a.ranges + b.ranges};
  if (name == "/" || name == "divide" || name == "true_divide") return Factor{a.value / b.value, a.ranges - b.ranges};
  // These keep the size of a range, as in `maximum(abs(low), high) + 1e-9`.
  static const Strings keeping{"+", "-", "add", "subtract", "negative", "abs", "absolute", "maximum", "fmax"};
  if (std::ranges::count(keeping, name) == 0) return std::nullopt;
  return a.ranges != 0 ? a : b;
}

}  // namespace

Factors::Factors(const Job& job, const std::map<std::string, Input>& inputs, const Inputs& all,
                 const std::set<std::string>& by_kernels)
    : job_(job) {
  for (const ArraySpec& spec : job.arrays) {
    const std::string& name = spec.name.value;
    const auto input = inputs.find(name);
    // An earlier job's output has no values until that has run.
    if (input == inputs.end() || (all.origins.contains(name) && all.origins.at(name).file.empty())) continue;
    const Source& source = *input->second.source;
    if (volume(source.info().shape) == 1 && !is_complex(source.info().type))
      named_[name] = {to_double(blame(spec.name.place, [&] { return numbers_of(source)[0]; }))};
  }
  std::map<std::string, int> assignments;
  for_each_formula(job.steps, [&](const ComputeSpec& step) { ++assignments[step.target.value]; });
  for_each_formula(job.steps, [&](const ComputeSpec& step) {
    const std::string& name = step.target.value;
    if (assignments.at(name) > 1 || by_kernels.contains(name)) return;
    if (const auto factor = of(step.value.root)) named_[name] = *factor;
  });
}

std::optional<Factor> Factors::of(const ExprNode& node) const {
  if (const auto known = known_.find(&node); known != known_.end()) return known->second;
  return known_[&node] = found_for(node);
}

std::optional<Factor> Factors::found_for(const ExprNode& node) const {
  using enum ExprNode::Type;
  if (const auto number = constant_in(node, job_)) return Factor{to_double(*number)};
  if (node.type == kName) return named_.contains(node.text) ? std::optional(named_.at(node.text)) : std::nullopt;
  if (is_extreme(node)) return Factor{1, 1};
  if ((node.type != kUnary && node.type != kBinary && node.type != kCall) || node.operands.empty()) return std::nullopt;
  std::vector<Factor> operands;
  for (const ExprNode& operand : node.operands) {
    const auto factor = of(operand);
    if (!factor) return std::nullopt;
    operands.push_back(*factor);
  }
  if (node.type == kCall && find_dtype(node.text)) return operands[0];
  const bool has_range = std::ranges::any_of(operands, [](const Factor& factor) { return factor.ranges != 0; });
  return has_range ? factor_from_ranges(node.text, operands) : factor_from_numbers(node, operands);
}

}  // namespace ferry::detail
