#include "bind/translate.hpp"

#include "bind/dim_order.hpp"
#include "core/calendar.hpp"
#include "expr/ufuncs.hpp"
#include "metadata/coordinates.hpp"
#include "ops/algorithms/made_dims.hpp"
#include "ops/conversion.hpp"
#include "ops/inference.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

using Syntax = ExprNode::Type;

const ExprNode& without_keyword(const ExprNode& node) {
  return node.type == Syntax::kKeyword ? node.operands[0] : node;
}

std::string form_of(const ops::Operation& operation) { return join(operation.results) + " = " + operation.usage; }

}  // namespace

// An operation's failure becomes a refusal that points at the node.
template <class Body>
auto Translator::at(const ExprNode& node, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (!error.place().file.empty() || error.status() != Status::kFailed) throw;
    expr_.refuse_at(node.offset, error.message());
  }
}

TermId Translator::term(const ExprNode& node) {
  return at(node, [&] { return translated(node); });
}

Terms Translator::terms(const ExprNode& node) {
  return node.type == Syntax::kCall ? at(node, [&] { return results_of(node); }) : Terms{term(node)};
}

Terms Translator::terms(const ExprNode& node, std::size_t count) {
  at(node, [&] {
    const ops::Operation* operation = node.type == Syntax::kCall ? &ops::find_operation(node.text) : nullptr;
    const std::size_t given = operation == nullptr ? 1 : operation->result_count();
    if (given == count) return;
    const std::string names = count == 1 ? "is one name" : fmt::format("are {} names", count);
    if (given == 1) fail("this is one value, and there {} on the left; give each name a step of its own", names);
    fail("{} gives {} results, and there {} on the left; write {}", node.text, given, names, form_of(*operation));
  });
  return terms(node);
}

std::optional<TermId> Translator::term_so_far(const ExprNode& node) const {
  const auto found = notes_.find(&node);
  return found == notes_.end() ? std::nullopt : found->second.operand;
}

Directions Translator::directions(const ExprNode& node) const {
  const auto found = notes_.find(&node);
  return found == notes_.end() ? Directions{} : found->second.directions;
}

std::optional<Dims> Translator::order_of_appearance(const ExprNode& node) const {
  const auto found = notes_.find(&node);
  return found == notes_.end() ? std::nullopt : found->second.order_of_appearance;
}

// Inputs and coordinates run forward.
void Translator::note_name(const ExprNode& node, TermId id) {
  Notes& notes = notes_[&node];
  const auto found = node.type == Syntax::kName ? program_.find_array(node.text) : std::nullopt;
  const Array* array = found ? &program_.arrays[*found] : nullptr;
  if (array != nullptr) notes.directions = array->directions;
  if (array != nullptr) notes.order_of_appearance = array->order_of_appearance;
  const Dims& dims = graph_[id].dims;
  if (node.type == Syntax::kAttribute || (array != nullptr && (array->spec.role == Role::kInput || array->spec.init))) {
    for (const DimId dim : dims) notes.directions.try_emplace(dim, Direction::kForward);
  }
  std::erase_if(notes.directions, [&](const auto& entry) { return !contains(dims, entry.first); });
}

void Translator::note_order(const ExprNode& node, TermId id, bool is_elementwise) {
  if (!program_.has_reordered) return;
  std::vector<OperandOrder> operands;
  for (const ExprNode& given : node.operands) {
    const Notes& notes = notes_[&without_keyword(given)];
    if (!notes.operand) continue;
    const Dims& dims = graph_[*notes.operand].dims;
    operands.push_back({dims, notes.order_of_appearance.value_or(dims)});
  }
  notes_[&node].order_of_appearance = other_order(program_, graph_[id].dims, operands, is_elementwise);
}

TermId Translator::translated(const ExprNode& node) {
  if (node.type == Syntax::kNumber) return ops::python_number(graph_, node.number, node.is_literal);
  if (node.type == Syntax::kImaginary)
    return ops::python_complex(graph_, graph_.constant(0.0, DType::kFloat64),
                               graph_.constant(node.number, DType::kFloat64, false, node.is_literal));
  if (node.type == Syntax::kCall) return call(node);
  if (node.type == Syntax::kTuple || node.type == Syntax::kWord || node.type == Syntax::kKeyword)
    fail("a value is needed here, not {}", node.type == Syntax::kTuple  ? "a tuple"
                                           : node.type == Syntax::kWord ? "text"
                                                                        : "a keyword");
  if (node.type != Syntax::kName && node.type != Syntax::kAttribute) return operation(node);
  const TermId id = name(node);
  note_name(node, id);
  return id;
}

// Those of the inputs, or else the job's own array of the dim's name.
TermId Translator::coordinates(const ExprNode& owner, const std::string& field) {
  const ops::Operation usage{field, "DIM." + field};
  const DimId along = ops::OpCall{graph_, usage}.dim(operand(owner));
  const std::string spelt = owner.text + "." + field;
  const auto as_coordinates = [&](TermId load) {
    program_.arrays[graph_[load].array].coordinate = {along, field};
    return load;
  };
  if (const auto stored = program_.find_array(spelt)) return as_coordinates(graph_.load(*stored));
  auto found = ops::coordinates_of(graph_, along);
  if (const auto own = program_.find_array(owner.text);
      !found && own && program_.arrays[*own].is_shaped && program_.arrays[*own].dims == Dims{along}) {
    if (field == "values") return name(owner);
    const KnownInputs& known = graph_.known();
    if (!known.attributes.contains(owner.text)) fail("'{}' needs coordinates from a file, with their units", spelt);
    found = {known.inputs.at(owner.text), known.attributes.at(owner.text)};
  }
  if (!found) fail("the dim '{0}' has no coordinates; index({0}) counts along it", owner.text);
  const TermId id = ops::given_array(graph_, field_of(*found, owner.text, field), {along});
  program_.arrays[graph_[id].array].spec.name.value = spelt;
  return as_coordinates(id);
}

TermId Translator::name(const ExprNode& node) {
  const ExprNode& owner = node.type == Syntax::kName ? node : node.operands[0];
  if (node.type == Syntax::kAttribute && (node.text == "values" || is_calendar_field(node.text)))
    return coordinates(owner, node.text);
  auto array = program_.find_array(owner.text);
  const auto dim = program_.find_dim(owner.text);
  if (array && dim && !program_.arrays[*array].is_shaped) array.reset();
  if (dim && node.type == Syntax::kAttribute && node.text == "total" &&
      program_.dims[*dim].making != Dim::Making::kPending)
    return ops::python_number(graph_, Integer{program_.dims[*dim].size}, false);
  if (array && !program_.arrays[*array].is_shaped) {
    expr_.refuse_at(owner.offset, fmt::format("'{}' is used before anything has given it dims and a type", owner.text));
  }
  if (array && node.type == Syntax::kName && !program_.arrays[*array].record.empty())
    fail("'{}' holds records; pick a member with 'field'", node.text);
  if (array && node.type == Syntax::kName)
    return assigned_.contains(*array) ? assigned_.at(*array) : graph_.load(*array);
  if (dim && node.type == Syntax::kName && program_.dims[*dim].has_coordinates) {
    fail("'{0}' is a dim, not a number; write {0}.values for its coordinates, or {0}.total for its length", node.text);
  }
  const bool is_builtin =
      node.type == Syntax::kName && !program_.find_dim(node.text) && !program_.params.contains(node.text);
  const Number value = scope_of(program_)(expr_, node);
  return ops::python_number(graph_, value, is_builtin, is_builtin && std::holds_alternative<Integer>(value));
}

TermId Translator::operation(const ExprNode& node) {
  Terms operands;
  for (const ExprNode& operand : node.operands) operands.push_back(once(operand));
  const TermId id = apply_operator(node, operands);
  Directions all;
  for (const ExprNode& operand : node.operands) merge_directions(all, notes_[&operand].directions);
  std::erase_if(all, [&](const auto& entry) { return !contains(graph_[id].dims, entry.first); });
  notes_[&node].directions = std::move(all);
  note_order(node, id, true);
  return id;
}

// Between Python numbers, an operator is Python's, and gives one.
TermId Translator::apply_operator(const ExprNode& node, const Terms& operands) {
  const auto all_are = [&](auto has) {
    return std::ranges::all_of(operands, [&](TermId id) { return has(graph_[id]); });
  };
  const Ufunc& written = ufunc_of_operator(node.text, operands.size());
  std::string_view function = written.name;
  // Inverting the bits of booleans that are stored as bytes would make them all true.
  if (written.primitive.opcode == Opcode::kInvert && ops::is_stored_truth(graph_, operands[0])) {
    function = "logical_not";
    program_.corrections.insert(Correction::kUnpackingByDefault);
  }
  if (all_are([](const Term& term) { return term.weak && term.form == Term::Form::kConstant; })) {
    ExprNode folded{.type = node.type, .text = node.text, .offset = node.offset};
    for (const TermId id : operands) folded.operands.push_back({.number = graph_[id].number});
    // In Python `not` always gives a bool, and the binary operators that take no floats do for two bools.
    const bool keeps_truths = written.arity == 2 && (written.kinds & (kBools | kFloats)) == kBools;
    const bool is_truth = written.giving == Giving::kBool ||
                          (written.computing == Computing::kTruth && written.arity == 1) ||
                          (keeps_truths && all_are([](const Term& term) { return term.type == DType::kBool; }));
    return ops::python_number(graph_, evaluate({expr_.source, expr_.place, folded}, {}),
                              all_are([](const Term& term) { return term.literal; }), is_truth);
  }
  const TermId result = in_order_of_widest(graph_, ops::apply(graph_, function, operands), operands);
  return all_are([](const Term& term) { return term.weak; }) && is_inexact(graph_[result].type)
             ? graph_.weakened(result)
             : result;
}

ops::Operand Translator::operand(const ExprNode& node) {
  if (node.type == Syntax::kKeyword) {
    ops::Operand named = operand(node.operands[0]);
    named.keyword_dim = program_.find_dim(named.keyword = node.text);
    named.coordinates = [this, &node] {
      return coordinates({.type = Syntax::kName, .text = node.text, .offset = node.offset});
    };
    return named;
  }
  ops::Operand given{.node = &node};
  given.refuse_at_place = [this, &node](const std::string& message) { expr_.refuse_at(node.offset, message); };
  if (node.type == Syntax::kAttribute) given.coordinate_field = node.text;
  if (node.type == Syntax::kWord) {
    given.word = node.text;
  } else if (node.type == Syntax::kTuple) {
    for (const ExprNode& item : node.operands) given.items.push_back(operand(item));
  } else {
    given.value = [this, &node] { return once(node); };
    given.directions = [this, &node] { return directions(node); };
  }
  if (node.type == Syntax::kName) given.dim = program_.find_dim(given.name = node.text);
  return given;
}

// An operation may ask for an operand several times, and after a LengthSearch the whole formula is translated again.
TermId Translator::once(const ExprNode& node) {
  std::optional<TermId>& known = notes_[&node].operand;
  const TermId id = known ? *known : term(node);
  known = id;
  return id;
}

TermId Translator::call(const ExprNode& node) {
  if (const ops::Operation& operation = ops::find_operation(node.text); operation.result_count() > 1) {
    fail("{} gives {} results, and one value is needed here; write {} as a step of its own", node.text,
         operation.result_count(), form_of(operation));
  }
  return results_of(node)[0];
}

Terms Translator::results_of(const ExprNode& call) {
  std::vector<ops::Operand> operands;
  operands.reserve(call.operands.size());
  for (const ExprNode& given : call.operands) operands.push_back(operand(given));
  const bool is_elementwise = ops::find_operation(graph_, call.text, operands).is_elementwise;
  Directions all;
  Terms results = ops::build(graph_, call.text, std::move(operands), &all).values;
  if (is_elementwise) {
    Terms values;
    for (const ExprNode& given : call.operands) values.push_back(once(given));
    for (TermId& id : results) id = in_order_of_widest(graph_, id, values);
  }
  std::erase_if(all, [dims = graph_.dims_of(results)](const auto& entry) { return !contains(dims, entry.first); });
  notes_[&call].directions = std::move(all);
  note_order(call, results[0], is_elementwise);
  return results;
}

}  // namespace ferry::detail
