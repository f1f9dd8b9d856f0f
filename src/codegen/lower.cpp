#include "codegen/lower.hpp"

#include "codegen/nest.hpp"

namespace ferry::detail::codegen {
namespace {

std::string label_of(const Fusion& fusion, const std::string& operation) {
  Strings names;
  for (const Task& task : fusion.tasks) {
    if (std::ranges::count(names, task.assignment.shown_name()) == 0) names.push_back(task.assignment.shown_name());
  }
  return fmt::format("step {} ({} {})", fusion.tasks[0].assignment.number, operation, join(names));
}

Step step_of(const Graph& graph, const Schedule& schedule, const Fusion& fusion) {
  if (fusion.tasks[0].store() != nullptr) {
    const Nest nest(graph, schedule, fusion);
    return {.label = "compute",
            .action = graph.target().is_gpu ? generate_for_gpu(nest) : generate_for_cpu(nest),
            .args = nest.parameters.args(),
            .split = {nest.split.begin(), nest.split.end()}};
  }
  Step step = std::get<Step>(fusion.tasks[0].work);
  for (Argument& argument : step.args) {
    if (auto* array = std::get_if<ArrayArgument>(&argument.value)) array->id = schedule.array(array->id);
  }
  return step;
}

}  // namespace

std::vector<Step> lower(Graph& graph, const std::vector<Task>& results, const std::set<ArrayId>& checks) {
  const Schedule scheduled = schedule(graph, results, checks);
  std::vector<Array>& arrays = graph.program().arrays;
  for (Array& array : arrays) {
    if (array.view)
      std::ranges::transform(array.view->bases, array.view->bases.begin(),
                             [&](ArrayId id) { return scheduled.array(id); });
  }
  std::vector<Step> steps;
  for (const Fusion& fusion : scheduled.fusions) {
    const Place& place = fusion.tasks[0].assignment.place;
    Step& step = steps.emplace_back(blame(place, [&] { return step_of(graph, scheduled, fusion); }));
    step.label = label_of(fusion, step.label);
    step.place = place;
    step.summarise(arrays);
  }
  return steps;
}

}  // namespace ferry::detail::codegen
