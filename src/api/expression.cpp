// Expressions are lazy nodes, as Python's arrays are. The operations' rules check them as they are built.
#include "api/state.hpp"
#include "core/promotion.hpp"
#include "lazy/apply.hpp"
#include "lazy/calls.hpp"
#include "ops/registry.hpp"

namespace ferry {
namespace detail {
namespace {

const lazy::NodePtr& node_of(const Expression& expression) { return Handles::state(expression); }

lazy::NodePtr input_node(const ferry::Array& array) {
  const std::optional<DType> type = array.type().number();
  if (!type) refuse({}, "an expression cannot use whole records; pick a field");
  auto node = std::make_shared<lazy::Input>(array.shape(), *type, Strings(array.shape().size()), lazy::Nodes{});
  node->name = "array";
  node->identity = fmt::format("{} {} {} {}", fmt::ptr(array.data()), name_of(*type), fmt::join(array.shape(), ","),
                               fmt::join(array.strides(), ","));
  node->place = std::make_shared<const ferry::Array>(array);
  return node;
}

lazy::NodePtr weak_node(const Scalar& scalar) {
  const DType type = scalar.type();
  const Element element = element_of(scalar);
  const double imaginary = is_complex(type) ? to_double(number_at(element.bytes.data(), real_type(type), 1)) : 0;
  constexpr std::array kWidest{DType::kBool, DType::kInt64, DType::kFloat64, DType::kComplex128};
  return lazy::constant(kWidest.at(category(type)), to_number(element, type), imaginary, true);
}

const ops::Operation& operation_named(std::string_view function) {
  if (!is_identifier(function)) refuse({}, "'{}' is not a function's name", function);
  return *blame({}, [&] { return &ops::find_operation(function); });
}

Expression only_result(std::string_view function, const std::vector<CallArgument>& arguments) {
  std::vector<Expression> results = ferry::apply(function, arguments);
  if (results.size() != 1) refuse({}, "{} has {} results; ferry::apply gives them all", function, results.size());
  return std::move(results[0]);
}

}  // namespace
}  // namespace detail

namespace lazy = detail::lazy;
using detail::Handles;
using detail::refuse;

Expression::Expression(const Array& array) : state_(detail::input_node(array)) {}
Expression::Expression(Scalar number) : state_(detail::weak_node(number)) {}

const Shape& Expression::shape() const { return detail::node_of(*this)->shape; }
DType Expression::type() const { return detail::node_of(*this)->type; }

CallArgument::CallArgument(lazy::Argument state) : state_(std::make_shared<const lazy::Argument>(std::move(state))) {}
CallArgument::CallArgument(const Expression& value) : CallArgument(lazy::Argument{.value = detail::node_of(value)}) {}
CallArgument::CallArgument(const Expression& value, std::vector<int> axes)
    : CallArgument(lazy::Argument{.value = detail::node_of(value), .axes = std::move(axes)}) {}
CallArgument::CallArgument(Axis axis)
    : CallArgument(lazy::Argument{.kind = lazy::Argument::Kind::kAxis, .number = axis.number}) {}
CallArgument::CallArgument(NewAxis axis)
    : CallArgument(lazy::Argument{.kind = lazy::Argument::Kind::kNewAxis, .number = axis.length}) {}
CallArgument::CallArgument(const char* word)
    : CallArgument(lazy::Argument{.kind = lazy::Argument::Kind::kWord, .word = word}) {}

CallArgument CallArgument::tuple(const std::vector<CallArgument>& items) {
  lazy::Argument all{.kind = lazy::Argument::Kind::kTuple};
  for (const CallArgument& item : items) all.items.push_back(*Handles::state(item));
  return CallArgument(std::move(all));
}

CallArgument keyword(std::string_view name, const CallArgument& value) {
  lazy::Argument named = *Handles::state(value);
  named.keyword = name;
  return Handles::make<CallArgument>(std::move(named));
}

CallArgument keyword(Axis axis, const CallArgument& value) {
  lazy::Argument named = *Handles::state(value);
  named.keyword_axis = axis.number;
  return Handles::make<CallArgument>(std::move(named));
}

std::vector<Expression> apply(std::string_view function, const std::vector<CallArgument>& arguments) {
  std::vector<lazy::Argument> given;
  given.reserve(arguments.size());
  for (const CallArgument& argument : arguments) given.push_back(*Handles::state(argument));
  std::vector<Expression> results;
  for (const lazy::NodePtr& node : lazy::apply(detail::operation_named(function).name, given))
    results.push_back(Handles::make<Expression>(node));
  return results;
}

Expression call(std::string_view function, const std::vector<Expression>& operands) {
  const detail::ops::Operation& operation = detail::operation_named(function);
  if (!operation.is_elementwise) return detail::only_result(function, {operands.begin(), operands.end()});
  lazy::Nodes nodes;
  for (const Expression& operand : operands) nodes.push_back(detail::node_of(operand));
  return Handles::make<Expression>(lazy::elementwise(lazy::plain_form(operation.name, nodes.size()), nodes));
}

Expression reduce(std::string_view function, const Expression& operand, const std::vector<int>& axes) {
  const Shape& shape = operand.shape();
  std::vector<CallArgument> arguments{operand};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (axes.empty() || std::ranges::count(axes, axis) > 0) arguments.emplace_back(Axis{axis});
  }
  if (!axes.empty() && arguments.size() != axes.size() + 1)
    refuse({}, "({}) are not different axes of the shape ({})", fmt::join(axes, ", "), fmt::join(shape, ", "));
  return detail::only_result(function, arguments);
}

Expression matmul(const Expression& a, const Expression& b) {
  if (a.shape().size() != 2 || b.shape().size() != 2 || a.shape()[1] != b.shape()[0])
    refuse({}, "matmul takes the shapes (m, k) and (k, n), not ({}) and ({})", fmt::join(a.shape(), ", "),
           fmt::join(b.shape(), ", "));
  return detail::only_result("matmul", {CallArgument(a, {0, 2}), CallArgument(b, {2, 1}), Axis{2}});
}

Expression operator-(const Expression& a) { return call("negative", {a}); }
Expression operator~(const Expression& a) { return call("invert", {a}); }
Expression operator+(const Expression& a, const Expression& b) { return call("add", {a, b}); }
Expression operator-(const Expression& a, const Expression& b) { return call("subtract", {a, b}); }
Expression operator*(const Expression& a, const Expression& b) { return call("multiply", {a, b}); }
Expression operator/(const Expression& a, const Expression& b) { return call("divide", {a, b}); }
Expression operator%(const Expression& a, const Expression& b) { return call("remainder", {a, b}); }
Expression operator&(const Expression& a, const Expression& b) { return call("bitwise_and", {a, b}); }
Expression operator|(const Expression& a, const Expression& b) { return call("bitwise_or", {a, b}); }
Expression operator^(const Expression& a, const Expression& b) { return call("bitwise_xor", {a, b}); }
Expression operator<(const Expression& a, const Expression& b) { return call("less", {a, b}); }
Expression operator<=(const Expression& a, const Expression& b) { return call("less_equal", {a, b}); }
Expression operator>(const Expression& a, const Expression& b) { return call("greater", {a, b}); }
Expression operator>=(const Expression& a, const Expression& b) { return call("greater_equal", {a, b}); }

}  // namespace ferry
