#include "codegen/lower.hpp"

#include "codegen/nest.hpp"
#include "core/promotion.hpp"

namespace ferry::detail::codegen {
namespace {

template <class T>
void add_if_new(std::vector<T>& all, const T& one) {
  if (std::ranges::find(all, one) == all.end()) all.push_back(one);
}

std::string label_of(const Fusion& fusion, const std::string& operation) {
  Strings names;
  for (const Task* task : fusion.tasks) add_if_new(names, task->assignment->shown_name());
  return fmt::format("step {} ({} {})", fusion.tasks[0]->assignment->number, operation, join(names));
}

Strings implementations_in(const Lowering& lowering, const Fusion& fusion, const Terms& terms) {
  std::vector<Choice> choices;
  for (const Task* task : fusion.tasks) {
    for (const Choice& choice : task->choices) add_if_new(choices, choice);
  }
  for (const TermId id : terms) {
    if (const Choice* choice = lowering.choice_behind(id)) add_if_new(choices, *choice);
  }
  Strings names;
  for (const auto& [primitive, implementation] : choices)
    names.push_back(fmt::format("{} by {}", primitive->name, implementation->name));
  return names;
}

Arithmetic arithmetic_of(const Graph& graph, const Nest& nest) {
  Arithmetic arithmetic{nest.space};
  for (const TermId id : nest.terms()) {
    const Term& term = graph[id];
    if (term.form != Term::Form::kApply || term.opcode() == Opcode::kCopy || term.dims.empty()) continue;
    // A comparison or a conversion of float64 takes the same units as its arithmetic.
    const DType operand = term.operands.empty() ? term.type : graph[term.operands.back()].type;
    arithmetic.add(operand == DType::kFloat64 ? operand : term.type,
                   term.primitive->cost * (is_complex(term.type) ? 4 : 1));
  }
  for (const Nest::Output& output : nest.outputs) arithmetic.float32 += output.reducer.empty() ? 0 : 1;
  return arithmetic;
}

/// By their nests' signatures.
using KnownKernels = std::unordered_map<std::string, GeneratedKernel>;

Step step_of(const Lowering& lowering, const Schedule& schedule, const Fusion& fusion, KnownKernels& kernels) {
  if (const Step* own = fusion.tasks[0]->step()) {
    Step step = *own;
    for (Argument& argument : step.args) {
      if (auto* array = std::get_if<ArrayArgument>(&argument.value)) array->id = schedule.array(array->id);
    }
    step.implementations = implementations_in(lowering, fusion, {});
    return step;
  }
  const Nest nest(lowering, schedule, fusion);
  const auto [kernel, is_new] = kernels.try_emplace(nest.signature());
  if (is_new) kernel->second = lowering.is_gpu() ? generate_for_gpu(nest) : generate_for_cpu(nest);
  Step step{.label = "compute",
            .action = kernel->second,
            .args = nest.parameters.args(),
            .split = {nest.split.begin(), nest.split.end()}};
  step.implementations = implementations_in(lowering, fusion, nest.terms());
  step.arithmetic = arithmetic_of(lowering.graph(), nest);
  return step;
}

}  // namespace

std::vector<Step> lower(Graph& graph, const NominalMachine& machine, const std::vector<Output>& outputs,
                        const std::vector<CheckedTotal>& checks, const std::map<TermId, ArrayId>& computed) {
  std::vector<Array>& arrays = graph.program().arrays;
  const ArrayId first_new = arrays.size();
  Lowering lowering(graph, machine);
  for (const auto& [id, array] : computed) lowering.take_as_computed(id, array);
  Terms roots;
  for (const Output& output : outputs) roots.push_back(output.value);
  for (const CheckedTotal& check : checks) roots.push_back(check.total);
  static_cast<void>(lowering.lowered(roots));  // All at once, so that tasks come in the order of the formulas.

  std::vector<Task> results;
  for (const Output& output : outputs) {
    graph.begin(output.assignment);
    results.push_back(lowering.task_of({output.array, {lowering.lowered(output.value)}}));
  }
  std::vector<ArrayId> checked;
  for (const auto& [total, check] : checks) {
    const ArrayId id = checked.emplace_back(graph[lowering.lowered(total)].array);
    if (!arrays[id].check) arrays[id].check = check;
  }

  const Schedule scheduled = schedule(lowering, results, checked);
  for (Array& array : std::span(arrays).subspan(first_new)) {
    if (!array.view) continue;
    for (ArrayId& base : array.view->bases) base = scheduled.array(base);
  }
  KnownKernels kernels;
  std::vector<Step> steps;
  steps.reserve(scheduled.fusions.size());
  for (const Fusion& fusion : scheduled.fusions) {
    const Place& place = fusion.tasks[0]->assignment->place;
    Step& step = steps.emplace_back(blame(place, [&] { return step_of(lowering, scheduled, fusion, kernels); }));
    step.label = label_of(fusion, step.label);
    step.place = place;
    step.summarise(arrays);
  }
  return steps;
}

}  // namespace ferry::detail::codegen
