#include "lower/lowering.hpp"

namespace ferry::detail {
namespace {

// A chain is cut at this depth, so that its kernels are short, and alike where it repeats.
constexpr int kDeepestChain = 256;
// An expensive value is stored if each of its elements would otherwise be computed more often than this.
constexpr Index kMostRecomputed = 16;
// Shifts of shifts and views of views are copied at these depths, or each would cost as much as all before it.
constexpr std::size_t kMostShifts = 16;
constexpr int kMostViews = 8;

int newest_level(const LoopFacts::Facts& facts) {
  const auto levels = std::span(facts.levels).first(facts.level_count);
  return levels.empty() ? 0 : std::ranges::max(levels);
}

// In a loop that has been written out, a long chain is cut where it meets the next pass's result. Then all rounds have
// the same kernels, whereas cuts by depth alone would fall elsewhere in each.
bool ends_a_round(const LoopFacts::Facts& operand, int level_of_user) {
  return level_of_user >= static_cast<int>(LoopFacts::kMostLevels) && operand.depth >= kDeepestChain / 4 &&
         newest_level(operand) < level_of_user;
}

}  // namespace

void Lowering::take_as_computed(TermId id, ArrayId array) {
  set_lowered(id, lowered(graph_.reordered(graph_.load(array), graph_[id].dims)));
  // The same result may also appear with its dims renamed or in another order.
  const Term& term = graph_[id];
  if (term.form == Term::Form::kResult && std::ranges::equal(graph_.node_of(id).results[term.result].dims, term.along))
    computed_results_[{term.node, term.result}] = lowered_[id];
}

TermId Lowering::lowered(TermId id) {
  if (!is_lowered(id)) lower_all({&id, 1});
  return lowered_[id];
}

Terms Lowering::lowered(Terms ids) {
  lower_all(ids);
  for (TermId& id : ids) id = lowered_[id];
  return ids;
}

void Lowering::set_lowered(TermId id, TermId result) {
  if (id >= lowered_.size()) lowered_.resize(graph_.size(), kPending);
  lowered_[id] = result;
}

// In the graph's order, so each term finds its operands done. Only an implementation's own terms nest a call of this.
void Lowering::lower_all(std::span<const TermId> roots) {
  Terms pending;
  graph_.walk(roots, [&](TermId id) {
    if (is_lowered(id)) return Graph::Next::kSkip;
    pending.push_back(id);
    const Term& term = graph_[id];
    const bool is_computed = term.form == Term::Form::kResult && computed_results_.contains({term.node, term.result});
    return is_computed ? Graph::Next::kSkip : Graph::Next::kOperandsAndNode;
  });
  std::ranges::stable_sort(pending);  // The order in which a chain is walked is a bad case for quicksort.
  const Assignment& before = graph_.assignment();
  for (const TermId id : pending) {
    if (is_lowered(id)) continue;
    graph_.resume(graph_.assignment_of(id));
    set_lowered(id, blame(graph_.assignment().place, [&] {
                  return graph_[id].form == Term::Form::kResult ? lower_result(id) : lower_elementwise(id);
                }));
  }
  graph_.resume(before);
}

bool Lowering::is_worth_storing(TermId operand, const Term& user) const {
  if (facts_[operand].depth >= kDeepestChain) return true;
  if (user.form != Term::Form::kApply || user.opcode() == Opcode::kCopy) return false;
  // In `z = z - mean(z)`, again and again, each kernel would do all earlier subtractions.
  if (facts_[operand].level_count == LoopFacts::kMostLevels) return true;
  return graph_.size_of(user.dims) / kMostRecomputed > graph_.size_of(graph_[operand].dims) &&
         facts_.is_expensive(operand);
}

TermId Lowering::lower_elementwise(TermId id) {
  const Term& term = graph_[id];
  Terms operands = term.operands;
  int level = 0;
  for (const TermId operand : operands) level = std::max(level, newest_level(facts_[lowered_[operand]]));
  for (TermId& operand : operands) {
    operand = lowered_[operand];
    if (is_worth_storing(operand, term) || ends_a_round(facts_[operand], level)) operand = materialised(operand);
  }
  Dims picked;
  for (const std::size_t axis : term.picks) picked.push_back(program_.arrays[term.array].dims[axis]);
  make_fit(operands, picked);
  const KernelSize size = make_small(operands);
  if (operands != term.operands) {
    Term changed = term;
    changed.operands = std::move(operands);
    id = graph_.add(std::move(changed));
    if (is_lowered(id)) return lowered_[id];
  }
  facts_.add(id, size, term.form == Term::Form::kLoad ? made(term.array).level : 0);
  set_lowered(id, id);
  return id;
}

// Stores some of the terms, if a tile would otherwise have to hold too much of them and `also`.
void Lowering::make_fit(Terms& ids, const Dims& also) {
  for (TermId& id : ids) {
    if (!facts_[id].uncut.empty() && !fits(joined(facts_.uncut(ids), also))) id = load_of_copy(id);
  }
}

// Stores some of the terms, if one kernel would otherwise be too large for them. It gives a bound on their size.
KernelSize Lowering::make_small(Terms& ids) {
  if (const KernelSize bound = facts_.size_bound(ids); !bound.is_too_large()) return bound;
  for (;;) {
    const KernelSize size = facts_.exact_size(ids);
    if (!size.is_half_full()) return size;
    const TermId largest = std::ranges::max(ids, {}, [&](TermId id) { return facts_[id].size.terms; });
    std::ranges::replace(ids, largest, load_of_copy(largest));
  }
}

TermId Lowering::lower_result(TermId id) {
  const Term& term = graph_[id];
  const HeavyNode& node = graph_.node_of(id);
  const auto computed = computed_results_.find({term.node, term.result});
  if (computed == computed_results_.end() && !results_.contains(term.node))
    results_.emplace(term.node, lower_node(node));
  const TermId given = computed != computed_results_.end() ? computed->second : results_.at(term.node)[term.result];
  Graph::Renaming names;
  for (std::size_t axis = 0; axis < term.along.size(); ++axis) {
    if (const DimId dim = node.results[term.result].dims[axis]; term.along[axis] != dim) names[dim] = term.along[axis];
  }
  const TermId result = lowered(graph_.reordered(names.empty() ? given : graph_.renamed(given, names), term.dims));
  if (const Choice* choice = choice_behind(given)) choices_behind_.emplace(result, *choice);
  return result;
}

Terms Lowering::lower_node(const HeavyNode& node) {
  const Site site{*this, graph_, machine_, node};
  const Choice choice{node.primitive, &choose_implementation(site)};
  choices_.push_back(choice);
  Terms results = choice.implementation->lower(site);
  const auto is_as_declared = [&](TermId id, const ResultType& declared) {
    return graph_[id].type == declared.type && without(graph_[id].dims, declared.dims).empty();
  };
  if (!std::ranges::equal(results, node.results, is_as_declared)) {
    fail("the implementation '{}' of {} does not give the types and dims that its node declares",
         choice.implementation->name, node.primitive->name);
  }
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = graph_.broadcast(results[i], node.results[i].dims);
  results = lowered(std::move(results));
  for (const TermId id : results) {
    const Term& term = graph_[id];
    const bool is_stored = term.form == Term::Form::kLoad && term.shifts.empty() && term.picks.empty() &&
                           !program_.arrays[term.array].view;
    if (!is_stored) choices_behind_.emplace(id, choice);
  }
  choices_.pop_back();
  return results;
}

const Choice* Lowering::choice_behind(TermId id) const {
  const auto found = choices_behind_.find(id);
  return found == choices_behind_.end() ? nullptr : &found->second;
}

Lowering::Made Lowering::made(ArrayId id) const {
  const auto found = made_.find(id);
  return found == made_.end() ? Made{} : found->second;
}

bool Lowering::is_deep_view(ArrayId id) const { return made(id).views >= kMostViews; }

std::optional<ArrayId> Lowering::array_of(TermId id) {
  const Term& term = graph_[lowered(id)];
  const bool is_plain = term.form == Term::Form::kLoad && term.shifts.empty() && !is_deep_view(term.array) &&
                        std::ranges::equal(term.along, program_.arrays[term.array].dims);
  return is_plain ? std::optional(term.array) : std::nullopt;
}

ArrayId Lowering::stored(TermId id, const Dims& dims) {
  id = lowered(dims.size() > graph_[id].dims.size() ? graph_.broadcast(id, dims) : id);
  if (const auto array = array_of(id); array && program_.arrays[*array].dims == dims) return *array;
  for (auto [copy, end] = copies_.equal_range(id); copy != end; ++copy) {
    if (program_.arrays[copy->second].dims == dims) return copy->second;
  }
  const ArrayId array = graph_.temporary(graph_[id].type, dims);
  copies_.emplace(id, array);
  add_task(task_of({array, {id}}));
  return array;
}

TermId Lowering::load_of_copy(TermId id) {
  return lowered(graph_.reordered(graph_.load(stored(id, facts_.natural_order({id}))), graph_[id].dims));
}

TermId Lowering::materialised(TermId id) {
  id = lowered(id);
  const Term& term = graph_[id];
  const bool is_load = term.form == Term::Form::kLoad && term.picks.empty();
  return is_load && term.shifts.size() < kMostShifts && !is_deep_view(term.array) ? id : load_of_copy(id);
}

ArrayId Lowering::view(DType type, const Dims& dims, View view, const Shape& numbers, std::string_view what) {
  const auto [known, is_new] = views_.try_emplace({view.bases, dims, numbers, std::string(what)});
  if (!is_new) return known->second;
  const ArrayId id = known->second = graph_.temporary(type, dims, what);
  Made own;
  for (const ArrayId base : view.bases)
    own = {std::max(own.level, made(base).level), std::max(own.views, made(base).views + 1)};
  made_[id] = own;
  program_.arrays[id].view = std::move(view);
  return id;
}

Terms Lowering::new_totals(const Reducer& reducer, DType type, const Dims& dims) {
  Term load{.form = Term::Form::kLoad,
            .type = reducer.type.value_or(type),
            .dims = dims,
            .along = {dims.begin(), dims.end()}};
  const bool has_fields = reducer.fields > 1;
  load.array = graph_.temporary(
      load.type, has_fields ? joined(dims, {graph_.hidden_dim(reducer.fields, "parts of a " + reducer.name)}) : dims,
      "the " + reducer.name);
  Terms fields;
  for (Index field = 0; field < reducer.fields; ++field) {
    if (has_fields) load.field = field;
    fields.push_back(graph_.add(load));
  }
  return fields;
}

Terms Lowering::totals(Terms values, const Reducer& reducer, const Dims& removed, std::optional<DimId> group) {
  values = lowered(std::move(values));
  for (TermId& id : values) {
    // A step that reduces has no halo.
    if (facts_[id].has_shift) id = lowered(graph_.load(stored(id, facts_.natural_order({id}))));
  }
  make_fit(values);
  make_small(values);
  const Dims kept = replaced(facts_.natural_order(values), removed, group ? Dims{*group} : Dims{});
  const auto [known, is_new] = totals_.try_emplace({values, kept, &reducer});
  if (!is_new) return known->second;
  known->second = new_totals(reducer, graph_[values[0]].type, kept);
  add_task(task_of({graph_[known->second[0]].array, std::move(values), &reducer, group}));
  return known->second;
}

void Lowering::add_bases(std::vector<ArrayId>& reads) const {
  for (std::size_t i = 0, count = reads.size(); i < count; ++i) {
    for (const ArrayId base : arrays_behind(program_.arrays, reads[i])) reads.push_back(base);
  }
  std::ranges::sort(reads);
  reads.erase(std::unique(reads.begin(), reads.end()), reads.end());
}

Task Lowering::task_of(Store store) const {
  Task task{.assignment = &graph_.assignment(), .choices = choices_, .writes = {store.target}};
  graph_.walk(store.values, [&](TermId id) {
    if (graph_[id].form == Term::Form::kLoad) task.reads.push_back(graph_[id].array);
    return Graph::Next::kOperands;
  });
  add_bases(task.reads);
  task.work = std::move(store);
  return task;
}

void Lowering::call(Step step) {
  Task task{.assignment = &graph_.assignment(), .choices = choices_};
  for (const Argument& argument : step.args) {
    if (const ArrayArgument* array = argument.array())
      (array->intent == Intent::kIn ? task.reads : task.writes).push_back(array->id);
  }
  add_bases(task.reads);
  task.work = std::make_shared<const Step>(std::move(step));
  add_task(std::move(task));
}

void Lowering::add_task(Task task) {
  int level = 0;
  for (const ArrayId id : task.reads) level = std::max(level, made(id).level);
  for (const ArrayId id : task.writes) made_[id].level = level + 1;
  tasks_.push_back(std::move(task));
}

}  // namespace ferry::detail
