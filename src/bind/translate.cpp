#include "bind/translate.hpp"

#include "bind/dim_order.hpp"
#include "core/calendar.hpp"
#include "metadata/coordinates.hpp"
#include "ops/algorithms/made_dims.hpp"
#include "ops/conversion.hpp"
#include "program/scope.hpp"

namespace ferry::detail {
namespace {

using Syntax = ExprNode::Type;

std::string_view function_of(const ExprNode& node) {
  const std::string& symbol = node.text;
  if (node.type == Syntax::kUnary)
    return symbol == "-" ? "negative" : symbol == "+" ? "positive" : symbol == "~" ? "invert" : "logical_not";
  static const std::map<std::string_view, std::string_view> names{
      {"+", "add"},           {"-", "subtract"},       {"*", "multiply"},      {"/", "divide"},
      {"//", "floor_divide"}, {"%", "remainder"},      {"**", "power"},        {"<<", "left_shift"},
      {">>", "right_shift"},  {"&", "bitwise_and"},    {"|", "bitwise_or"},    {"^", "bitwise_xor"},
      {"==", "equal"},        {"!=", "not_equal"},     {"<", "less"},          {"<=", "less_equal"},
      {">", "greater"},       {">=", "greater_equal"}, {"and", "logical_and"}, {"or", "logical_or"}};
  return names.at(symbol);
}

// netCDF has no booleans, so xarray writes bytes with an attribute. Inverting their bits would make them all true.
bool holds_stored_truths(const Graph& graph, TermId id) {
  const Term& term = graph[id];
  if (term.type != DType::kInt8) return false;
  if (term.form == Term::Form::kLoad) {
    const auto found = graph.target().attributes.find(graph.program().arrays[term.array].name());
    return found != graph.target().attributes.end() && text_of(found->second, "dtype") == "bool";
  }
  const auto is_truth = [&](TermId operand) {
    const Term& given = graph[operand];
    const bool is_widened = given.operands.size() == 1 && graph[given.operands[0]].type == DType::kBool;
    return is_widened || holds_stored_truths(graph, operand);
  };
  return term.form == Term::Form::kApply && term.primitive->code.starts_with("fx::bitwise_") &&
         std::ranges::all_of(term.operands, is_truth);
}

}  // namespace

TermId Translator::term(const ExprNode& node) {
  const TermId id = translated(node);
  note_directions(node, graph_[id].dims);
  return id;
}

Directions Translator::directions(const ExprNode& node) const {
  return directions_.contains(&node) ? directions_.at(&node) : Directions{};
}

void Translator::note_directions(const ExprNode& node, const Dims& dims) {
  Directions& all = directions_[&node] = {};
  const auto array = node.type == Syntax::kName ? program_.find_array(node.text) : std::nullopt;
  if (array) all = program_.arrays[*array].directions;
  const bool is_given =
      node.type == Syntax::kAttribute ||
      (array && (program_.arrays[*array].spec.role == Role::kInput || program_.arrays[*array].spec.init));
  for (const DimId dim : is_given ? dims : Dims{}) all.try_emplace(dim, Direction::kForward);

  // What picks from a dim decides how the result runs along it. Picking along one dim by a list reorders that.
  for (const ExprNode& operand : node.operands) {
    const bool is_keyword = operand.type == Syntax::kKeyword;
    const ExprNode& value = is_keyword ? operand.operands[0] : operand;
    const auto picked = is_keyword ? program_.find_dim(operand.text) : std::nullopt;
    const bool picks = picked && (node.text == "take" || node.text == "interp" || node.text == "sel");
    if (picks) all.erase(*picked);
    merge_directions(all, directions(value));
    if (picks && node.text != "interp" && operands_.contains(&value) &&
        graph_[operands_.at(&value)].dims == Dims{*picked} && (node.text == "take" || value.type != Syntax::kAttribute))
      all[*picked] = Direction::kMixed;
  }
  // A dim that this call has made runs as its coordinates do.
  const bool makes_dims = std::ranges::any_of(node.operands, [](const ExprNode& operand) {
    return operand.type == Syntax::kKeyword && operand.text == "into";
  });
  for (const DimId dim : makes_dims ? dims : Dims{}) {
    if (program_.coordinates.contains(program_.dims[dim].name)) all.try_emplace(dim, Direction::kForward);
  }
  std::erase_if(all, [&](const auto& entry) { return !contains(dims, entry.first); });
  if (node.type != Syntax::kCall || node.text != "flip") return;
  for (auto& [dim, direction] : all) {
    const auto names_it = [&, dim = dim](const ExprNode& operand) { return operand.text == program_.dims[dim].name; };
    const bool is_flipped =
        node.operands.size() == 1 || std::any_of(node.operands.begin() + 1, node.operands.end(), names_it);
    if (is_flipped && direction != Direction::kMixed)
      direction = direction == Direction::kForward ? Direction::kReversed : Direction::kForward;
  }
}

TermId Translator::translated(const ExprNode& node) {
  try {
    if (node.type == Syntax::kNumber) return ops::python_number(graph_, node.number);
    if (node.type == Syntax::kImaginary)
      return ops::python_complex(graph_, graph_.constant(0.0, DType::kFloat64),
                                 graph_.constant(node.number, DType::kFloat64));
    if (node.type == Syntax::kCall) return call(node);
    if (node.type == Syntax::kTuple || node.type == Syntax::kWord || node.type == Syntax::kKeyword)
      fail("a value is needed here, not {}", node.type == Syntax::kTuple  ? "a tuple"
                                             : node.type == Syntax::kWord ? "text"
                                                                          : "a keyword");
    return node.type == Syntax::kName || node.type == Syntax::kAttribute ? name(node) : operation(node);
  } catch (const Error& error) {
    if (!error.place().file.empty() || error.status() != Status::kFailed) throw;
    expr_.refuse_at(node.offset, error.message());
  }
}

// Those of the inputs, or else the job's own array of the dim's name.
TermId Translator::coordinates(const ExprNode& owner, const std::string& field) {
  const ops::Operation usage{field, "DIM." + field};
  const DimId along = ops::OpCall{graph_, usage}.dim(operand(owner));
  const std::string spelt = owner.text + "." + field;
  if (const auto stored = program_.find_array(spelt)) return graph_.load(*stored);
  auto found = ops::coordinates_of(graph_, along);
  if (const auto own = program_.find_array(owner.text);
      !found && own && program_.arrays[*own].is_shaped && program_.arrays[*own].dims == Dims{along}) {
    if (field == "values") return name(owner);
    const FormulaTarget& target = graph_.target();
    if (!target.attributes.contains(owner.text)) fail("'{}' needs coordinates from a file, with their units", spelt);
    found = {target.inputs.at(owner.text), target.attributes.at(owner.text)};
  }
  if (!found) fail("the dim '{0}' has no coordinates; index({0}) counts along it", owner.text);
  const TermId id = ops::given_array(graph_, field_of(*found, owner.text, field), {along});
  program_.arrays[graph_[id].array].spec.name.value = spelt;
  return id;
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
  const Box everything = program_.everything();
  const bool is_builtin =
      node.type == Syntax::kName && !program_.find_dim(node.text) && !program_.params.contains(node.text);
  const Number value = scope_of(program_, everything)(expr_, node);
  return ops::python_number(graph_, value, is_builtin, is_builtin && std::holds_alternative<Integer>(value));
}

TermId Translator::operation(const ExprNode& node) {
  std::vector<TermId> operands;
  for (const ExprNode& operand : node.operands) operands.push_back(once(operand));
  return apply_operator(node, operands);
}

// Between Python numbers, an operator is Python's, and gives one.
TermId Translator::apply_operator(const ExprNode& node, const std::vector<TermId>& operands) {
  const auto all_are = [&](auto has) {
    return std::ranges::all_of(operands, [&](TermId id) { return has(graph_[id]); });
  };
  std::string_view function = function_of(node);
  if (function == "invert" && holds_stored_truths(graph_, operands[0])) {
    function = "logical_not";
    program_.corrections.insert(Correction::kUnpackingByDefault);
  }
  if (all_are([](const Term& term) { return term.weak && term.form == Term::Form::kConstant; })) {
    ExprNode folded{.type = node.type, .text = node.text, .offset = node.offset};
    for (const TermId id : operands) folded.operands.push_back({.number = graph_[id].number});
    const bool is_truth = function.ends_with("equal") || function == "less" || function == "greater" ||
                          function == "logical_not" ||
                          (all_are([](const Term& term) { return term.type == DType::kBool; }) &&
                           (function.starts_with("bitwise") || function.starts_with("logical")));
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
  ops::Operand given{.expr = &expr_, .node = &node};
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
  if (const auto known = operands_.find(&node); known != operands_.end()) return known->second;
  const TermId id = term(node);
  return operands_[&node] = id;
}

TermId Translator::call(const ExprNode& node) {
  std::vector<ops::Operand> operands;
  for (const ExprNode& given : node.operands) operands.push_back(operand(given));
  const TermId result = ops::build(graph_, node.text, std::move(operands));
  // These two go by the order of an operand's dims.
  if (program_.has_reordered && (node.text == "convolve" || (node.text == "compress" && node.operands.size() == 3)))
    program_.corrections.insert(Correction::kDimOrder);
  if (!ops::find_operation(node.text).is_elementwise) return result;
  std::vector<TermId> values;
  for (const ExprNode& given : node.operands) values.push_back(once(given));
  return in_order_of_widest(graph_, result, values);
}

}  // namespace ferry::detail
