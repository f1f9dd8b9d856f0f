#include "input/separate_grids.hpp"

#include <ranges>

#include "ops/registry.hpp"

namespace ferry::detail {

bool reduces_over(const ExprNode& call, const std::string& dim) {
  const auto operation = ops::operations().find(call.text);
  if (call.type != ExprNode::Type::kCall || operation == ops::operations().end() ||
      std::ranges::count(operation->second.keywords, "block") == 0)
    return false;
  Strings dims;
  for (const ExprNode& operand : call.operands | std::views::drop(1)) {
    if (operand.type == ExprNode::Type::kKeyword && operand.text != "ddof") return false;
    if (operand.type == ExprNode::Type::kName) dims.push_back(operand.text);
  }
  return dims.empty() || std::ranges::count(dims, dim) > 0;
}

namespace {

/// Follows each grid through the arrays that still have the dim, whatever the order of the steps.
class GridTracker {
 public:
  GridTracker(const std::string& dim, std::map<std::string, std::size_t> grids) : dim_(dim), grids_(std::move(grids)) {}

  bool keeps_apart(const Job& job) {
    for (std::size_t known = 0; std::exchange(known, grids_.size()) < grids_.size();) {
      for (const ArraySpec& spec : job.arrays) {
        if (spec.init) assign(spec.name.value, *spec.init);
      }
      follow(job.steps);
    }
    for (const ArraySpec& spec : job.arrays)
      have_met_ |= spec.role == Role::kOutput && grids_.contains(spec.name.value);
    for (const KernelSpec& kernel : job.kernels) {
      for (const Expr& argument : kernel.args.value) {
        for_each_node(argument.root, [&](const ExprNode& node) { have_met_ |= grids_.contains(node.text); });
      }
      for (const auto& constant : kernel.constants) have_met_ |= grids_.contains(constant.second.value);
    }
    return !have_met_;
  }

 private:
  std::optional<std::size_t> grid_of(const ExprNode& node) {
    if (node.type == ExprNode::Type::kName && grids_.contains(node.text)) return grids_.at(node.text);
    std::optional<std::size_t> grid;
    for (const ExprNode& operand : node.operands) {
      const auto own = grid_of(operand);
      have_met_ |= grid && own && grid != own;
      if (own) grid = own;
    }
    return reduces_over(node, dim_) ? std::nullopt : grid;
  }

  void assign(const std::string& name, const Expr& value) {
    if (const auto grid = grid_of(value.root)) have_met_ |= grids_.try_emplace(name, *grid).first->second != *grid;
  }

  void follow(const std::vector<StepSpec>& steps) {
    for (const StepSpec& step : steps) {
      if (const auto* repeat = std::get_if<RepeatSpec>(&step)) follow(repeat->steps);
      if (const auto* compute = std::get_if<ComputeSpec>(&step)) assign(compute->target.value, compute->value);
    }
  }

  const std::string& dim_;
  std::map<std::string, std::size_t> grids_;
  bool have_met_ = false;
};

}  // namespace

bool keeps_grids_apart(const Job& job, const std::string& dim, const std::map<std::string, std::size_t>& grids) {
  return GridTracker(dim, grids).keeps_apart(job);
}

}  // namespace ferry::detail
