#include "plan/bind.hpp"

#include "plan/scope.hpp"

namespace ferry {
namespace {

std::vector<Statement> bind_statements(Model& model, const Job& job, const std::vector<StepSpec>& specs) {
  std::vector<Statement> statements;
  for (const StepSpec& spec : specs) {
    if (const auto* repeat = std::get_if<RepeatSpec>(&spec)) {
      const Index count = evaluate_count(repeat->count, scope_of(model, model.everything()), "'repeat'");
      std::vector<Statement> body = bind_statements(model, job, repeat->steps);
      if (count > 0 && !body.empty()) statements.emplace_back(Repeat{count, std::move(body)});
      continue;
    }
    const std::size_t index = std::get<std::size_t>(spec);
    statements.emplace_back(model.steps.size());
    Step& step = model.steps.emplace_back();
    step.spec = job.kernels[index];
    step.label = fmt::format("step {} ({})", index + 1, step.spec.kernel.value);
  }
  return statements;
}

}  // namespace

Model bind_job(const Job& job, const std::map<std::string, DatasetInfo>& stored) {
  Model model;
  model.params = job.params;
  bind_arrays(model, job, stored);
  model.statements = bind_statements(model, job, job.steps);
  return model;
}

void bind_steps(Model& model, const std::vector<Callee>& callees) {
  std::set<ArrayId> written;
  for (StepId id = 0; id < model.steps.size(); ++id) {
    Step& step = model.steps[id];
    bind_arguments(model, step, callees.at(id));
    bind_cut(model, step);
    for (const auto& [array_id, op] : step.reduce) {
      Array& array = model.arrays[array_id];
      if (!written.contains(array_id) && !array.spec.init) array.fill = identity_of(op, array.type);
    }
    written.insert(step.writes.begin(), step.writes.end());
  }
}

void bind_tile(Model& model, const Entries<Expr>& tile) {
  for (const auto& [name, length] : tile) {
    const DimId dim = model.dim_named(name);
    if (std::none_of(model.steps.begin(), model.steps.end(),
                     [&](const Step& step) { return step.split.contains(dim); })) {
      refuse(name.place, "a tile length is given for '{}', but no step has that dim in its 'split'", name.value);
    }
    model.tile[dim] = {evaluate_count(length, scope_of(model, model.everything()), "a tile's length", 1), name.place};
  }
}

}  // namespace ferry
