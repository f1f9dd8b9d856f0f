#include "bind/bind.hpp"

#include "bind/statements.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

// Whether a file or a kernel sees an array whose dims release 0.1 had in another order.
bool shows_a_new_order(const Program& program) {
  std::set<std::string> names;
  for (const Step& step : program.steps) {
    for (const Expr& argument : step.spec() == nullptr ? std::vector<Expr>{} : step.spec()->args.value)
      for_each_node(argument.root, [&](const ExprNode& node) { names.insert(node.text); });
  }
  return std::ranges::any_of(program.arrays, [&](const Array& array) {
    return array.order_of_appearance && (array.spec.role == Role::kOutput || names.contains(array.name()));
  });
}

// What earlier releases started each array from: it went by the first step that writes it, even if that never ran.
std::unordered_map<ArrayId, Element> starts_by_first_writers(const Program& program) {
  std::unordered_map<ArrayId, Element> starts;
  for (const Step& step : program.steps) {
    for (const auto& [id, reducer] : step.reduce) starts.emplace(id, reducer->identity(program.arrays[id].type));
    for (const ArrayId id : step.writes) starts.emplace(id, Element{});
  }
  return starts;
}

}  // namespace

Program declare_job(const Job& job, const std::map<std::string, DatasetInfo>& stored) {
  Program program;
  program.job_path = job.path;
  program.params = job.params;
  bind_arrays(program, job, stored);
  for (Dim& dim : program.dims) {
    dim.has_coordinates = job.dims_with_coordinates.contains(dim.name);
    if (const auto words = job.shown_dims.find(dim.name); words != job.shown_dims.end()) dim.shown = words->second;
  }
  return program;
}

Program bind_job(const Job& job, const std::map<std::string, DatasetInfo>& stored, const FormulaTarget& target,
                 TrialLength* trial) {
  Program program = declare_job(job, stored);
  TrialLength largest;
  StatementBinder(program, job, target, trial != nullptr ? *trial : largest,
                  StatementBinder::AtSearch::kTakeTrialLength)
      .bind(job.steps, false, true, program.statements);
  bind_first_contents(program);
  if (program.has_reordered && shows_a_new_order(program)) program.corrections.insert(Correction::kDimOrder);
  return program;
}

void bind_steps(Program& program, const std::vector<Callee>& callees) {
  for (StepId id = 0; id < program.steps.size(); ++id) {
    if (Step& step = program.steps[id]; step.spec() != nullptr) bind_step(program, step, callees.at(id));
  }
  std::set<ArrayId> written;
  const auto starts = starts_by_first_writers(program);
  for_each_step(program.statements, [&](StepId id) {  // Those in a loop of no rounds are no statements.
    const Step& step = program.steps[id];
    for (const auto& [array_id, reducer] : step.reduce) {
      Array& array = program.arrays[array_id];
      if (written.contains(array_id) || array.spec.init) continue;
      array.fill = reducer->identity(array.type);
      if (array.fill != starts.at(array_id)) program.corrections.insert(Correction::kReduceAfterEmptyLoop);
    }
    written.insert(step.writes.begin(), step.writes.end());
  });
  if (program.segment.is_first && program.segment.is_last) check_written(program, written);
}

void bind_tile(Program& program, const Entries<Expr>& tile) {
  for (const auto& [name, length] : tile) {
    const DimId dim = program.dim_named(name);
    const Index fixed = evaluate_count(length, scope_of(program), "a tile's length", 1);
    if (std::ranges::none_of(program.steps, [&](const Step& step) { return step.split.contains(dim); })) {
      // A formula's user cannot know where it is cut.
      if (std::ranges::any_of(program.steps, [](const Step& step) { return step.spec() == nullptr; })) continue;
      refuse(name.place, "a tile length is given for '{}', but no step has that dim in its 'split'", name.value);
    }
    program.tile[dim] = {fixed, name.place};
  }
}

}  // namespace ferry::detail
