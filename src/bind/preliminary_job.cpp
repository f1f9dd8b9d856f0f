#include "bind/preliminary_job.hpp"

namespace ferry::detail {

Job preliminary_job(Job job, const Preliminary& wanted, const std::string& file) {
  const std::size_t number = wanted.key.first;
  const Place& place = wanted.value.place;
  job.is_preliminary = true;
  job.resolved = fmt::format(R"({{"before": [{}, {}], "of": {}}})", number, wanted.key.second, job.resolved);
  for (ArraySpec& spec : job.arrays) {
    if (spec.role == Role::kOutput) spec.role = Role::kScratch;
  }
  std::erase_if(job.kernels, [&](const KernelSpec& kernel) { return kernel.number > number; });
  const auto last = std::ranges::find_if(job.steps, [&](const StepSpec& step) {
    return std::holds_alternative<ComputeSpec>(step) && std::get<ComputeSpec>(step).number == number;
  });
  job.steps.erase(last + 1, job.steps.end());
  // It stays for the dims that it makes.
  std::get<ComputeSpec>(job.steps.back()).target.value = "#unused";

  const auto add_output = [&](const std::string& name, const ExprNode& value) -> ArraySpec& {
    job.steps.emplace_back(ComputeSpec{number, {name, place}, {wanted.value.source, place, value}});
    return job.arrays.emplace_back(
        ArraySpec{.name = {name, place}, .role = Role::kOutput, .file = {file, place}, .dataset = {"/" + name, place}});
  };
  const ExprNode truth{.type = ExprNode::Type::kCall, .text = "bool", .operands = {wanted.value.root}};
  ArraySpec& value = add_output(kPreliminaryOutputs[0], wanted.dims.empty() ? wanted.value.root : truth);
  if (wanted.dims.empty()) return job;
  value.type = DType::kBool;
  value.dims = {{}, place};
  for (const std::string& dim : wanted.dims) value.dims->value.push_back({dim, place});
  const ExprNode mask{.type = ExprNode::Type::kName, .text = kPreliminaryOutputs[0]};
  add_output(kPreliminaryOutputs[1], {.type = ExprNode::Type::kCall, .text = "#counts", .operands = {mask}});
  return job;
}

}  // namespace ferry::detail
