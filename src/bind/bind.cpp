#include "bind/bind.hpp"

#include "bind/statements.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

// The dims of each array that a file or a kernel can see.
std::map<std::string, std::string> visible_dims(const Program& program) {
  std::set<std::string> names;
  for (const Step& step : program.steps) {
    for (const Expr& argument : step.spec() == nullptr ? std::vector<Expr>{} : step.spec()->args.value)
      for_each_node(argument.root, [&](const ExprNode& node) { names.insert(node.text); });
  }
  std::map<std::string, std::string> all;
  for (const Array& array : program.arrays) {
    if (array.spec.role == Role::kOutput || names.contains(array.name()))
      all[array.name()] = program.names_of(array.dims);
  }
  return all;
}

// What earlier releases started a reduction from, whether or not that step ever ran.
Element start_by_first_writer(const Program& program, ArrayId id) {
  const Step& first = *std::ranges::find_if(program.steps, [&](const Step& step) { return step.writes.contains(id); });
  const auto reduced = first.reduce.find(id);
  return reduced == first.reduce.end() ? Element{} : reduced->second->identity(program.arrays[id].type);
}

}  // namespace

Program declare_job(const Job& job, const std::map<std::string, DatasetInfo>& stored) {
  Program program;
  program.job_path = job.path;
  program.params = job.params;
  bind_arrays(program, job, stored);
  for (Dim& dim : program.dims) dim.has_coordinates = job.dims_with_coordinates.contains(dim.name);
  return program;
}

Program bind_job(const Job& job, const std::map<std::string, DatasetInfo>& stored, const FormulaTarget& target,
                 TrialLength* trial, int revision) {
  Program program = declare_job(job, stored);
  program.revision = revision;
  TrialLength largest;
  StatementBinder(program, job, target, trial != nullptr ? *trial : largest,
                  StatementBinder::AtSearch::kTakeTrialLength)
      .bind(job.steps, false, true, program.statements);
  bind_first_contents(program);
  // Revision 3 left dims in the order in which they first appear.
  if (program.has_reordered && visible_dims(program) != visible_dims(bind_job(job, stored, target, trial, 3)))
    program.corrections.insert(Correction::kDimOrder);
  return program;
}

void bind_steps(Program& program, const std::vector<Callee>& callees) {
  for (StepId id = 0; id < program.steps.size(); ++id) {
    if (Step& step = program.steps[id]; step.spec() != nullptr) bind_step(program, step, callees.at(id));
  }
  std::set<ArrayId> written;
  for_each_step(program.statements, [&](StepId id) {  // Those in a loop of no rounds are no statements.
    const Step& step = program.steps[id];
    for (const auto& [array_id, reducer] : step.reduce) {
      Array& array = program.arrays[array_id];
      if (written.contains(array_id) || array.spec.init) continue;
      array.fill = reducer->identity(array.type);
      if (array.fill != start_by_first_writer(program, array_id))
        program.corrections.insert(Correction::kReduceAfterEmptyLoop);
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
