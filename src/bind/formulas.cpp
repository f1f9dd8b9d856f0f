#include "bind/formulas.hpp"

#include "bind/bind.hpp"
#include "bind/dim_order.hpp"
#include "bind/kept_values.hpp"
#include "bind/output_packing.hpp"
#include "codegen/lower.hpp"
#include "core/promotion.hpp"
#include "expr/evaluate.hpp"
#include "ops/checks.hpp"

namespace ferry::detail {
namespace {

// Steps see the values of a packed output before they are packed, and in their own type if that is known.
void type_unpacked_values(Array& array, const Term& value) {
  if (!array.spec.pack && !is_inexact(value.type) && scaling_of(array.spec).is_scaled())
    refuse_unclear_packing(array.spec, "they are integers");
  if (is_inexact(value.type) && !is_inexact(array.type)) {
    refuse(array.spec.name.place,
           "a kernel takes '{}' as {}, but steps see its values before they are packed; give "
           "the kernel floats",
           array.shown_name(), name_of(array.type));
  }
  if (!array.spec.unpacked_type && value.type != DType::kBool) array.type = value.type;
}

void require_unmarked(const ops::Value& value, const Array& array, const Number& mark) {
  ops::Value lands = value.call("trunc").equals(to_double(mark));
  if (array.spec.at_mark == AtMark::kWarn) lands = lands & ~value.equals(to_double(mark));
  ops::require_none(lands, fmt::format("a value of '{}' is stored as its mark for missing values, {}; give it another "
                                       "'_FillValue' in 'attrs', or make such a value NaN if it is missing",
                                       array.shown_name(), to_string(mark)));
}

// Gives an array whatever the job has left out, and the value as the array holds it.
TermId assign(Graph& graph, ArrayId id, TermId value, const ComputeSpec& statement, const ComputeRun& run) {
  Program& program = graph.program();
  const auto refuse_here = [&](const std::string& message) { statement.value.refuse_at(0, message); };
  if (program.arrays[id].spec.role == Role::kInput)
    refuse_here(
        fmt::format("'{}' is an input, and inputs are never changed; assign to a new name", statement.target.value));
  const Term& term = graph[value];
  if (statement.is_condition && !term.dims.empty()) {
    refuse_here(fmt::format("'until' needs one value, and this has the dims {}; reduce it, as in max(...) or all(...)",
                            program.names_of(term.dims)));
  }
  if (!program.arrays[id].is_shaped)
    shape_by_value(program, id, term.dims, statement.is_condition ? DType::kBool : term.type, statement, run);
  if (program.arrays[id].packed_type) type_unpacked_values(program.arrays[id], term);

  const Array& array = program.arrays[id];
  for (const DimId dim : without(term.dims, array.dims)) {
    if (!program.dims[dim].is_found || array.spec.dims || array.spec.like) continue;
    refuse_here(fmt::format(
        "'{}' got the dims {} when it was first assigned, and this value has {}. An array cannot shrink: give this "
        "value a new name, or in a loop keep a mask of what is left, and compress by that",
        array.name(), program.names_of(array.seen_dims()), program.names_of(term.dims)));
  }
  if (!array.spec.type && !array.spec.like && !statement.is_condition &&
      ops::common_type(graph, {graph.load(id), value}) != array.type) {
    refuse_here(fmt::format(
        "'{}' became {} when it was first assigned, and this value is {}; give it a 'dtype', or cast one of the values",
        array.name(), name_of(array.type), name_of(term.type)));
  }
  if (is_complex(term.type) && !is_complex(array.type) && array.type != DType::kBool) {
    refuse_here(fmt::format("'{}' is {}, and this value is complex; take real(...) or abs(...)", array.shown_name(),
                            name_of(array.type)));
  }
  try {
    Narrowing rule = array.narrowing();
    rule.place = statement.value.place;
    if (rule.fill && is_inexact(term.type) && run.named_by_formulas.contains(array.name())) {
      ops::require_none(ops::Value(graph, value).call("isnan"),
                        fmt::format("'{0}' would hold {1} for NaN, and a formula that uses '{0}' would take that for a "
                                    "number; give the value a name of its own, and use that",
                                    array.shown_name(), to_string(*rule.fill)));
    }
    if (rule.fill && is_inexact(graph[value].type) && array.spec.at_mark != AtMark::kKeep)
      require_unmarked(ops::Value(graph, value), array, *rule.fill);
    return ops::as_array(graph, statement.is_condition ? value : ops::narrowed_value(graph, value, rule), id);
  } catch (const Error& error) {
    statement.value.refuse_at(0, error.message());
  }
}

}  // namespace

bool has_into(const ExprNode& node) {
  return (node.type == ExprNode::Type::kKeyword && node.text == "into") || std::ranges::any_of(node.operands, has_into);
}

FormulaBinder::FormulaBinder(Program& program, ComputeRun run, const FormulaTarget& target)
    : program_(program), run_(std::move(run)), machine_(target.machine), graph_(program, target.known) {
  find_needs();
}

void FormulaBinder::find_needs() {
  std::unordered_set<std::string> targets;
  std::unordered_set<std::string>
      carried;  // Read before they are assigned, so that in a loop one round reads the last one's.
  for (const ComputeSpec* statement : run_.statements) {
    const std::string& name = statement->target.value;
    if (run_.is_in_loop) {
      for_each_name(statement->value.root, [&](const ExprNode& node) {
        if (!targets.contains(node.text)) carried.insert(node.text);
      });
    }
    if (targets.insert(name).second &&
        (program_.arrays[program_.array_named(statement->target)].spec.role == Role::kOutput ||
         carried.contains(name) || run_.named_elsewhere.contains(name) || statement->is_condition))
      results_.insert(name);
  }
  std::unordered_map<std::string, std::size_t> live;
  for (const std::string& name : results_) live[name] = run_.statements.size();
  last_needed_.resize(run_.statements.size());
  for (std::size_t i = run_.statements.size(); i-- > 0;) {
    const ComputeSpec& statement = *run_.statements[i];
    const auto need = live.extract(statement.target.value);
    if (need) last_needed_[i] = need.mapped();
    // A search runs even if nothing needs its statement's value, since the dim may be used.
    if (!need && !has_into(statement.value.root)) continue;
    for_each_node(statement.value.root, [&](const ExprNode& node) { live.try_emplace(node.text, i); });
  }
}

bool FormulaBinder::translate() {
  try {
    for (; next_ < run_.statements.size(); ++next_) translate(*run_.statements[next_]);
    return true;
  } catch (const LengthSearch& search) {
    search_ = search;
    return false;
  }
}

void FormulaBinder::translate(const ComputeSpec& statement) {
  graph_.begin({statement.number, statement.shown.empty() ? statement.target.value : statement.shown,
                statement.value.place, statement.is_condition,
                run_.round ? std::optional(graph_.load(*run_.round)) : std::nullopt});
  program_.index_names();
  if (statement.result == 0) {
    Translator& translator = translator_ ? *translator_ : translator_.emplace(graph_, statement.value, assigned_);
    const ExprNode& root = statement.value.root;
    Terms values = translator.terms(root, statement.results);
    translated_ = {std::move(values), graph_.take_checks(), translator.directions(root),
                   translator.order_of_appearance(root)};
    translator_.reset();
  }
  const TermId value = translated_.values.at(statement.result);
  settle_shapes(program_);
  const ArrayId id = program_.array_named(statement.target);
  if (Array& array = program_.arrays[id]; !array.is_shaped && !array.spec.dims)
    array.order_of_appearance = translated_.order_of_appearance;
  assigned_[id] = blame(statement.value.place, [&] { return assign(graph_, id, value, statement, run_); });
  if (std::vector<CheckedTotal> checks = graph_.take_checks(); last_needed_[next_]) {
    std::ranges::move(std::exchange(translated_.checks, {}), std::back_inserter(checks_));
    std::ranges::move(checks, std::back_inserter(checks_));
  }
  assigned_by_[id] = &graph_.assignment();
  needed_until_[id] = last_needed_[next_].value_or(0);
  // A call's results need not all have the same dims.
  Directions& directions = program_.arrays[id].directions = translated_.directions;
  std::erase_if(directions, [&](const auto& entry) { return !contains(graph_[value].dims, entry.first); });
}

// The values that later statements need, and those that the waiting one does beside its search.
Terms FormulaBinder::live_values() {
  std::erase_if(needed_until_, [&](const auto& entry) { return entry.second <= next_; });
  Terms live;
  for (const auto& entry : needed_until_) live.push_back(assigned_.at(entry.first));
  add_live_values(run_.statements[next_]->value.root, live);
  return live;
}

void FormulaBinder::add_live_values(const ExprNode& node, Terms& live) const {
  if (&node == search_.operand) return;
  if (const auto term = translator_ ? translator_->term_so_far(node) : std::nullopt) return live.push_back(*term);
  const auto array = node.type == ExprNode::Type::kName ? program_.find_array(node.text) : std::nullopt;
  if (array && assigned_.contains(*array)) live.push_back(assigned_.at(*array));
  for (const ExprNode& operand : node.operands) add_live_values(operand, live);
}

// The job's arrays are kept for all of the run, so any term can still be computed, whatever else is dropped.
SearchStage FormulaBinder::lower_search() {
  SearchStage stage{.find = {search_.dim, search_.bound}, .number = run_.statements[0]->number};
  const Assignment assignment = graph_.assignment();
  std::vector<codegen::Output> outputs;
  const auto store = [&](TermId term, std::string_view what) {
    outputs.push_back({graph_.temporary(graph_[term].type, graph_[term].dims, what), term, graph_.assignment()});
    return outputs.back().array;
  };
  std::set<TermId> asked;
  for (const LengthSearch::Value& value : search_.values) {
    const ArrayId id = stage.arrays.emplace_back(store(value.term, value.what));
    if (value.is_read) stage.read_by_binding.insert(id);
    searched_.insert(id);
    asked.insert(value.term);
  }
  std::ranges::move(graph_.take_checks(), std::back_inserter(checks_));
  Terms wanted(asked.begin(), asked.end());
  for (const CheckedTotal& check : checks_) wanted.push_back(check.total);
  const KeptValues kept = choose_kept_values(graph_, std::move(wanted), live_values(), computed_, asked);
  for (const TermId term : kept.to_store) {
    graph_.resume(graph_.assignment_of(term));
    store(term, "a kept value");
  }
  stage.steps = blame(assignment.place,
                      [&] { return codegen::lower(graph_, machine_, outputs, std::exchange(checks_, {}), computed_); });

  std::erase_if(computed_, [&](const auto& entry) {
    return !kept.held.contains(entry.first) && !searched_.contains(entry.second);
  });
  for (const codegen::Output& output : outputs) computed_[output.value] = output.array;
  stage.kept = searched_;
  for (const auto& entry : computed_) stage.kept.insert(entry.second);
  return stage;
}

void FormulaBinder::answer(LengthAnswer finding) { graph_.finding = std::move(finding); }

std::vector<Step> FormulaBinder::lower() {
  std::vector<codegen::Output> results;
  for (const auto& [id, value] : assigned_) {
    if (results_.contains(program_.arrays[id].name())) results.push_back({id, value, *assigned_by_[id]});
  }
  return blame(run_.statements[0]->value.place,
               [&] { return codegen::lower(graph_, machine_, results, checks_, computed_); });
}

}  // namespace ferry::detail
