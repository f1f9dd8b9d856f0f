#include "bind/bind.hpp"

#include "bind/formulas.hpp"
#include "bind/wrap.hpp"
#include "codegen/lower.hpp"
#include "ops/value.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

class StatementBinder {
 public:
  StatementBinder(Program& program, const Job& job, const FormulaTarget& target)
      : program_(program), job_(job), target_(target) {
    for (const KernelSpec& kernel : job.kernels) {
      for (const auto* exprs : {&kernel.args.value, &kernel.threads, &kernel.grid, &kernel.block}) {
        for (const Expr& expr : *exprs) count_names(expr.root, mentions_);
      }
      if (kernel.shared) count_names(kernel.shared->root, mentions_);
      for (const auto& constant : kernel.constants) ++mentions_[constant.second.value];
    }
    for (const auto& mention : mentions_) named_by_kernels_.insert(mention.first);
    declare_targets(job.steps);
  }

  std::vector<Statement> bind(const std::vector<StepSpec>& specs, bool is_in_loop, bool is_run) {
    std::vector<Statement> statements;
    for (const StepSpec& spec : specs) {
      if (const auto* compute = std::get_if<ComputeSpec>(&spec); compute != nullptr && is_run)
        program_.arrays[program_.array_named(compute->target)].is_assigned = true;
    }
    std::optional<ArrayId> round;
    if (const auto user = std::ranges::find_if(specs, draws_numbers); is_in_loop && user != specs.end())
      round = count_rounds(std::get<ComputeSpec>(*user), statements);
    for (auto spec = specs.begin(); spec != specs.end();) {
      if (const auto* repeat = std::get_if<RepeatSpec>(&*spec)) {
        const Index count = evaluate_count(repeat->count, scope_of(program_), "'repeat'");
        Repeat loop{count, bind(repeat->steps, true, is_run && count > 0), {}, repeat->keeps_at_limit};
        const auto* last = repeat->steps.empty() ? nullptr : std::get_if<ComputeSpec>(&repeat->steps.back());
        if (last != nullptr && last->is_condition) loop.until = program_.array_named(last->target);
        if (loop.count == 1 && !loop.until && program_.revision >= 3) {
          statements.insert(statements.end(), loop.body.begin(), loop.body.end());
        } else if (loop.count > 0 && !loop.body.empty()) {
          if (loop.until && !loop.keeps_at_limit) program_.corrections.insert(Correction::kUntilNotMet);
          statements.emplace_back(std::move(loop));
        }
        ++spec;
        continue;
      }
      if (const auto* kernel = std::get_if<std::size_t>(&*spec)) pass_directions_on(job_.kernels[*kernel]);
      for (Step& step : std::holds_alternative<ComputeSpec>(*spec)
                            ? bind_formulas(program_, take_run(spec, specs.end(), is_in_loop, round), target_)
                            : with_wrapping(program_, job_.kernels[std::get<std::size_t>(*spec++)], target_)) {
        statements.emplace_back(program_.steps.size());
        program_.steps.push_back(std::move(step));
      }
    }
    return statements;
  }

 private:
  using Counts = std::map<std::string, int>;
  using Position = std::vector<StepSpec>::const_iterator;

  static void count_names(const ExprNode& node, Counts& counts) {
    if (node.type == ExprNode::Type::kName) ++counts[node.text];
    for (const ExprNode& operand : node.operands) count_names(operand, counts);
  }

  // A kernel's result is taken to run as the values do that formulas or files have given it.
  void pass_directions_on(const KernelSpec& kernel) {
    Directions all;
    std::vector<Array*> results;
    for (const Expr& argument : kernel.args.value) {
      const auto id =
          argument.root.type == ExprNode::Type::kName ? program_.find_array(argument.root.text) : std::nullopt;
      if (!id) continue;
      Array& array = program_.arrays[*id];
      Directions own = array.directions;
      for (const DimId dim : array.spec.role == Role::kInput ? array.dims : Dims{}) own[dim] = Direction::kForward;
      merge_directions(all, own);
      if (own.empty()) results.push_back(&array);
    }
    for (Array* array : results)
      std::ranges::copy_if(all, std::inserter(array->directions, array->directions.end()),
                           [&](const auto& entry) { return array->has(entry.first); });
  }

  // A new name on the left is a scratch array.
  void declare_targets(const std::vector<StepSpec>& specs) {
    for (const StepSpec& spec : specs) {
      if (const auto* repeat = std::get_if<RepeatSpec>(&spec)) declare_targets(repeat->steps);
      const auto* compute = std::get_if<ComputeSpec>(&spec);
      if (compute == nullptr) continue;
      count_names(compute->value.root, mentions_);
      for_each_node(compute->value.root, [&](const ExprNode& node) {
        if (node.type == ExprNode::Type::kName) named_by_formulas_.insert(node.text);
      });
      const Name& name = compute->target;
      if (program_.params.contains(name.value))
        refuse(name.place, "'{}' is a param, and cannot be assigned; use another name", name.value);
      if (!program_.find_array(name.value))
        program_.arrays.push_back({.spec = {.name = name, .role = Role::kScratch}, .is_shaped = false});
    }
  }

  static bool draws_numbers(const StepSpec& spec) {
    bool draws = false;
    if (const auto* compute = std::get_if<ComputeSpec>(&spec))
      for_each_node(compute->value.root, [&](const ExprNode& node) {
        draws |= node.type == ExprNode::Type::kKeyword && node.text == "seed";
      });
    return draws;
  }

  // It goes on counting when an outer loop starts this one again, so no two rounds have one number.
  ArrayId count_rounds(const ComputeSpec& user, std::vector<Statement>& statements) {
    Graph graph(program_, target_);
    graph.begin({user.number, "round", user.value.place});
    const ArrayId counter = graph.temporary(DType::kInt64, {});
    for (Step& step :
         codegen::lower(graph, {{Store{counter, {ops::Value(graph, graph.load(counter)) + 1}}, graph.assignment()}})) {
      statements.emplace_back(program_.steps.size());
      program_.steps.push_back(std::move(step));
    }
    return counter;
  }

  ComputeRun take_run(Position& spec, Position end, bool is_in_loop, std::optional<ArrayId> round) const {
    ComputeRun run{{}, {}, is_in_loop, named_by_kernels_, named_by_formulas_, round};
    Counts inside;
    for (; spec != end && std::holds_alternative<ComputeSpec>(*spec); ++spec) {
      count_names(run.statements.emplace_back(&std::get<ComputeSpec>(*spec))->value.root, inside);
    }
    for (const auto& [name, count] : mentions_) {
      if (count > inside[name]) run.named_elsewhere.insert(name);
    }
    return run;
  }

  Program& program_;
  const Job& job_;
  const FormulaTarget& target_;
  Counts mentions_;
  std::set<std::string> named_by_kernels_;
  std::set<std::string> named_by_formulas_;
};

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

Program bind_job(const Job& job, const std::map<std::string, DatasetInfo>& stored, const FormulaTarget& target,
                 int revision) {
  Program program;
  program.is_preliminary = job.is_preliminary;
  program.revision = revision;
  program.job_path = job.path;
  program.params = job.params;
  bind_arrays(program, job, stored);
  for (Dim& dim : program.dims) dim.has_coordinates = job.dims_with_coordinates.contains(dim.name);
  program.statements = StatementBinder(program, job, target).bind(job.steps, false, true);
  bind_first_contents(program);
  // Revision 3 left dims in the order in which they first appear.
  if (program.has_reordered && visible_dims(program) != visible_dims(bind_job(job, stored, target, 3)))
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
  if (!program.is_preliminary) check_written(program, written);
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
