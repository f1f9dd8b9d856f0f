#include "bind/statements.hpp"

#include "bind/wrap.hpp"
#include "codegen/lower.hpp"
#include "metadata/coordinates.hpp"
#include "ops/value.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

bool draws_numbers(const StepSpec& spec) {
  bool draws = false;
  const auto note = [&](const ExprNode& node) {
    const auto operation = ops::operations().find(node.text);
    draws |=
        node.type == ExprNode::Type::kCall && operation != ops::operations().end() && operation->second.draws_numbers;
  };
  if (const auto* compute = std::get_if<ComputeSpec>(&spec)) for_each_node(compute->value.root, note);
  return draws;
}

// The loop's first formula that draws random numbers, or null.
const ComputeSpec* user_of_rounds(const std::vector<StepSpec>& specs) {
  const auto user = std::ranges::find_if(specs, draws_numbers);
  return user == specs.end() ? nullptr : &std::get<ComputeSpec>(*user);
}

ArrayId new_round_counter(Graph& graph, const ComputeSpec& user) {
  graph.begin({user.number, user.shown.empty() ? user.target.value : user.shown, user.value.place});
  return graph.temporary(DType::kInt64, {}, "the count of rounds");
}

}  // namespace

StatementBinder::StatementBinder(Program& program, const Job& job, const FormulaTarget& target, TrialLength& trial,
                                 AtSearch at_search)
    : program_(program), job_(job), target_(target), trial_(trial), at_search_(at_search) {
  for (const KernelSpec& kernel : job.kernels) {
    for (const auto* exprs : {&kernel.args.value, &kernel.threads, &kernel.grid, &kernel.block}) {
      for (const Expr& expr : *exprs) note_mentions(expr.root, kernel.number);
    }
    if (kernel.shared) note_mentions(kernel.shared->root, kernel.number);
    for (const auto& constant : kernel.constants)
      note_mentions({.type = ExprNode::Type::kName, .text = constant.second.value}, kernel.number);
  }
  for (const auto& mention : mentions_) named_by_kernels_.insert(mention.first);
  // A program's job may have a million steps, and an Array is slow to move.
  const std::size_t names = program_.arrays.size() + job.steps.size();
  program_.arrays.reserve(2 * names);
  program_.names.arrays.reserve(names);
  mentions_.reserve(names);
  last_mentions_.reserve(names);
  named_by_formulas_.reserve(names);
  declare_targets(job.steps);
}

void StatementBinder::note_mentions(const ExprNode& root, std::size_t number) {
  for_each_node(root, [&](const ExprNode& node) {
    if (node.type != ExprNode::Type::kName) return;
    ++mentions_[node.text];
    std::size_t& last = last_mentions_[node.text];
    last = std::max(last, number);
  });
}

void StatementBinder::declare_targets(const std::vector<StepSpec>& specs) {
  for (const StepSpec& spec : specs) {
    if (const auto* repeat = std::get_if<RepeatSpec>(&spec)) declare_targets(repeat->steps);
    const auto* compute = std::get_if<ComputeSpec>(&spec);
    if (compute == nullptr) continue;
    note_mentions(compute->value.root, compute->number);
    for_each_node(compute->value.root, [&](const ExprNode& node) {
      if (node.type == ExprNode::Type::kName) named_by_formulas_.insert(node.text);
    });
    const Name& name = compute->target;
    if (program_.params.contains(name.value))
      refuse(name.place, "'{}' is a param, and cannot be assigned; use another name", name.value);
    if (!program_.find_array(name.value))
      program_.arrays.push_back({.spec = {.name = name, .role = Role::kScratch}, .is_shaped = false});
    program_.index_names();
  }
}

void StatementBinder::bind(const std::vector<StepSpec>& specs, bool is_in_loop, bool is_run,
                           std::vector<Statement>& statements) {
  for (const StepSpec& spec : specs) {
    if (const auto* compute = std::get_if<ComputeSpec>(&spec); compute != nullptr && is_run)
      program_.arrays[program_.array_named(compute->target)].is_assigned = true;
  }
  const std::optional<ArrayId> round = is_in_loop ? begin_round(specs, statements) : std::nullopt;
  for (auto spec = specs.begin(); spec != specs.end();) {
    if (std::holds_alternative<ComputeSpec>(*spec)) {
      bind_run(take_run(spec, specs.end(), is_in_loop, round), is_run, statements);
    } else if (std::holds_alternative<RepeatSpec>(*spec)) {
      bind_loop(std::get<RepeatSpec>(*spec++), is_run, statements);
    } else {
      bind_kernel(std::get<std::size_t>(*spec++), statements);
    }
  }
}

void StatementBinder::bind_loop(const RepeatSpec& repeat, bool is_run, std::vector<Statement>& statements) {
  Repeat loop{count_of(repeat), {}, until_of(repeat), repeat.keeps_at_limit};
  const std::vector<Dim> before = loop.count == 0 ? program_.dims : std::vector<Dim>{};
  bind(repeat.steps, true, is_run && loop.count > 0, loop.body);
  if (loop.count == 0 && is_run) empty_dims_found_since(before);
  if (loop.count == 1 && !loop.until) {
    statements.insert(statements.end(), loop.body.begin(), loop.body.end());
  } else if (loop.count > 0 && !loop.body.empty()) {
    if (loop.until && !loop.keeps_at_limit) program_.corrections.insert(Correction::kUntilNotMet);
    statements.emplace_back(std::move(loop));
  }
}

// A loop of no rounds finds nothing. Its steps have been bound for a trial length, only to find their mistakes.
void StatementBinder::empty_dims_found_since(const std::vector<Dim>& before) {
  Dims emptied;
  for (DimId id = 0; id < before.size(); ++id) {
    Dim& dim = program_.dims[id];
    if (before[id].making != Dim::Making::kPending || !dim.bound) continue;
    emptied.push_back(id);
    dim.size = 0;
    dim.bound.reset();
    program_.made_dims.erase(dim.name);
    if (const auto known = program_.coordinates.find(dim.name); known != program_.coordinates.end())
      known->second = picked(known->second, Picks::all(0));
  }
  for (Array& array : program_.arrays) {
    const auto has_one = [&](ArrayId id) { return !among(program_.arrays[id].dims, emptied).empty(); };
    if (array.view && std::ranges::any_of(array.view->bases, has_one)) array.view.reset();
    for (std::size_t i = 0; i < array.dims.size(); ++i) {
      if (contains(emptied, array.dims[i])) array.shape[i] = 0;
    }
  }
}

Index StatementBinder::count_of(const RepeatSpec& repeat) const {
  return evaluate_count(repeat.count, scope_of(program_), "'repeat'");
}

std::optional<ArrayId> StatementBinder::until_of(const RepeatSpec& repeat) const {
  const auto* last = repeat.steps.empty() ? nullptr : std::get_if<ComputeSpec>(&repeat.steps.back());
  return last != nullptr && last->is_condition ? std::optional(program_.array_named(last->target)) : std::nullopt;
}

void StatementBinder::bind_kernel(std::size_t index, std::vector<Statement>& statements) {
  pass_directions_on(job_.kernels[index]);
  add(with_wrapping(program_, job_.kernels[index], target_), statements);
}

// A kernel's result is taken to run as the values do that formulas or files have given it.
void StatementBinder::pass_directions_on(const KernelSpec& kernel) {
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

ComputeRun StatementBinder::take_run(Position& spec, Position end, bool is_in_loop,
                                     std::optional<ArrayId> round) const {
  const auto is_no_formula = [](const StepSpec& step) { return !std::holds_alternative<ComputeSpec>(step); };
  ComputeRun run{{}, {}, is_in_loop, named_by_kernels_, named_by_formulas_, round};
  Counts inside(static_cast<std::size_t>(std::find_if(spec, end, is_no_formula) - spec));
  for (; spec != end && std::holds_alternative<ComputeSpec>(*spec); ++spec) {
    for_each_node(run.statements.emplace_back(&std::get<ComputeSpec>(*spec))->value.root, [&](const ExprNode& node) {
      if (node.type == ExprNode::Type::kName) ++inside[node.text];
    });
  }
  for (const auto& [name, count] : mentions_) {
    if (count > inside[name]) run.named_elsewhere.insert(name);
  }
  return run;
}

void StatementBinder::bind_run(ComputeRun run, bool is_run, std::vector<Statement>& statements) {
  FormulaBinder formulas(program_, std::move(run), target_);
  while (!formulas.translate()) {
    if (is_run && at_search_ == AtSearch::kThrow) throw LengthSearch(formulas.search());
    program_.is_outline = program_.is_outline || is_run;
    formulas.answer({.trial_length = trial_.within(formulas.search().bound)});
  }
  add(formulas.lower(), statements);
}

void StatementBinder::add(std::vector<Step> steps, std::vector<Statement>& statements) {
  for (std::size_t i = 0; i < steps.size(); ++i) statements.emplace_back(program_.steps.size() + i);
  if (program_.steps.empty()) {
    program_.steps = std::move(steps);
  } else {
    std::ranges::move(steps, std::back_inserter(program_.steps));
  }
}

// It goes on counting when an outer loop starts this one again, so no two rounds have one number.
std::optional<ArrayId> StatementBinder::begin_round(const std::vector<StepSpec>& specs,
                                                    std::vector<Statement>& statements) {
  const ComputeSpec* user = user_of_rounds(specs);
  if (user == nullptr) return std::nullopt;
  Graph graph(program_, target_.known);
  graph.begin({user->number, "round", user->value.place});
  const ArrayId counter = round_counters_.contains(&specs) ? round_counters_[&specs] : new_round_counter(graph, *user);
  add(codegen::lower(graph, target_.machine,
                     {{counter, ops::Value(graph, graph.load(counter)) + 1, graph.assignment()}}),
      statements);
  return counter;
}

std::set<ArrayId> StatementBinder::reserve_round_counters(const RepeatSpec& repeat) {
  if (const ComputeSpec* user = user_of_rounds(repeat.steps)) {
    Graph graph(program_, target_.known);
    round_counters_[&repeat.steps] = new_round_counter(graph, *user);
  }
  for (const StepSpec& spec : repeat.steps) {
    if (const auto* inner = std::get_if<RepeatSpec>(&spec)) reserve_round_counters(*inner);
  }
  return round_counters();
}

std::set<ArrayId> StatementBinder::round_counters() const {
  std::set<ArrayId> counters;
  for (const auto& entry : round_counters_) counters.insert(entry.second);
  return counters;
}

std::size_t StatementBinder::first_number(const RepeatSpec& repeat) const {
  if (repeat.steps.empty()) return 0;
  const StepSpec& first = repeat.steps.front();
  if (const auto* inner = std::get_if<RepeatSpec>(&first)) return first_number(*inner);
  const auto* compute = std::get_if<ComputeSpec>(&first);
  return compute != nullptr ? compute->number : job_.kernels[std::get<std::size_t>(first)].number;
}

bool StatementBinder::is_named_from(const std::string& name, std::size_t number) const {
  const auto last = last_mentions_.find(name);
  return last != last_mentions_.end() && last->second >= number;
}

}  // namespace ferry::detail
