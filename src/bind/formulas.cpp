#include "bind/formulas.hpp"

#include "bind/bind.hpp"
#include "bind/dim_order.hpp"
#include "bind/output_packing.hpp"
#include "bind/translate.hpp"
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
           array.name(), name_of(array.type));
  }
  if (!array.spec.unpacked_type && value.type != DType::kBool) array.type = value.type;
}

void require_unmarked(const ops::Value& value, const Array& array, const Number& mark) {
  ops::Value lands = value.call("trunc").equals(to_double(mark));
  if (array.spec.at_mark == AtMark::kWarn) lands = lands & ~value.equals(to_double(mark));
  ops::require_none(lands, fmt::format("a value of '{}' is stored as its mark for missing values, {}; give it another "
                                       "'_FillValue' in 'attrs', or make such a value NaN if it is missing",
                                       array.name(), to_string(mark)));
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

  const Array array = program.arrays[id];
  if (!array.spec.type && !array.spec.like && !statement.is_condition &&
      ops::common_type(graph, {graph.load(id), value}) != array.type) {
    refuse_here(fmt::format(
        "'{}' became {} when it was first assigned, and this value is {}; give it a 'dtype', or cast one of the values",
        array.name(), name_of(array.type), name_of(term.type)));
  }
  if (is_complex(term.type) && !is_complex(array.type) && array.type != DType::kBool) {
    refuse_here(fmt::format("'{}' is {}, and this value is complex; take real(...) or abs(...)", array.name(),
                            name_of(array.type)));
  }
  try {
    Narrowing rule = array.narrowing();
    rule.place = statement.value.place;
    if (rule.fill && is_inexact(term.type) && run.named_by_formulas.contains(array.name())) {
      ops::require_none(ops::Value(graph, value).call("isnan"),
                        fmt::format("'{0}' would hold {1} for NaN, and a formula that uses '{0}' would take that for a "
                                    "number; give the value a name of its own, and use that",
                                    array.name(), to_string(*rule.fill)));
    }
    if (rule.fill && is_inexact(graph[value].type) && array.spec.at_mark != AtMark::kKeep)
      require_unmarked(ops::Value(graph, value), array, *rule.fill);
    return ops::as_array(graph, statement.is_condition ? value : ops::narrowed_value(graph, value, rule), id);
  } catch (const Error& error) {
    statement.value.refuse_at(0, error.message());
  }
}

// Those of the statements that something needs, where `live` names the arrays that are needed after them all.
std::set<ArrayId> checks_needed(const ComputeRun& run, std::vector<std::set<ArrayId>> checks,
                                std::set<std::string> live) {
  std::set<ArrayId> needed;
  for (std::size_t i = checks.size(); i-- > 0;) {
    if (live.erase(run.statements[i]->target.value) == 0) continue;
    needed.merge(checks[i]);
    for_each_node(run.statements[i]->value.root, [&](const ExprNode& node) { live.insert(node.text); });
  }
  return needed;
}

}  // namespace

std::vector<Step> bind_formulas(Program& program, const ComputeRun& run, const FormulaTarget& target) {
  Graph graph(program, target);
  std::map<ArrayId, TermId> assigned;
  std::map<ArrayId, Assignment> assigned_by;
  std::set<ArrayId> carried;  // Read before they are assigned, so that in a loop one round reads the last one's.
  std::vector<std::set<ArrayId>> checks;
  for (const ComputeSpec* statement : run.statements) {
    graph.begin({statement->number, statement->target.value, statement->value.place, statement->is_condition,
                 run.is_in_loop, run.round ? std::optional(graph.load(*run.round)) : std::nullopt});
    for_each_name(statement->value.root, [&](const ExprNode& node) {
      if (const auto id = program.find_array(node.text); id && !assigned.contains(*id) && run.is_in_loop)
        carried.insert(*id);
    });
    Translator translator(graph, statement->value, assigned);
    const TermId value = translator.term(statement->value.root);
    settle_shapes(program);
    const ArrayId id = program.array_named(statement->target);
    assigned[id] = blame(statement->value.place, [&] { return assign(graph, id, value, *statement, run); });
    checks.push_back(graph.take_checks());
    assigned_by[id] = graph.assignment();
    program.arrays[id].directions = translator.directions(statement->value.root);
  }

  std::vector<Task> results;
  for (const auto& [id, value] : assigned) {
    const Array& array = program.arrays[id];
    if (array.spec.role == Role::kOutput || carried.contains(id) || run.named_elsewhere.contains(array.name()) ||
        assigned_by[id].is_condition)
      results.push_back({Store{id, {value}}, assigned_by[id]});
  }
  std::set<std::string> live;
  for (const Task& result : results) live.insert(program.arrays[result.store()->target].name());
  return blame(run.statements[0]->value.place,
               [&] { return codegen::lower(graph, results, checks_needed(run, checks, live)); });
}

}  // namespace ferry::detail
