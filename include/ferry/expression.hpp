#pragma once

#include "ferry/array.hpp"
#include "ferry/scalar.hpp"

namespace ferry {
namespace detail::lazy {
struct Argument;
struct Node;
}  // namespace detail::lazy

/// A value that has not been computed, with NumPy's broadcasting and types. Numbers take the type of the arrays that
/// they meet. Stream::evaluate and Stream::read compute it in fused kernels, and read its arrays only then.
class Expression {
 public:
  Expression(const Array& array);
  Expression(Scalar number);
  template <Numeric T>
  Expression(T number) : Expression(Scalar(number)) {}

  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] DType type() const;

 private:
  friend detail::Handles;
  explicit Expression(std::shared_ptr<const detail::lazy::Node> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::lazy::Node> state_;
};

/// An axis of a call, where a formula has a dim. A negative one counts from the end.
struct Axis {
  int number = 0;
};

/// An axis that a call makes, as for `into=`.
struct NewAxis {
  Index length = 0;
};

/// An argument of `apply`.
class CallArgument {
 public:
  /// Such values broadcast together, and have the call's first axes.
  CallArgument(const Expression& value);
  CallArgument(const Array& value) : CallArgument(Expression(value)) {}
  template <Numeric T>
  CallArgument(T value) : CallArgument(Expression(value)) {}
  /// With the call's axis for each of its own.
  CallArgument(const Expression& value, std::vector<int> axes);
  CallArgument(Axis axis);
  CallArgument(NewAxis axis);
  /// Such as the `"edge"` of `mode="edge"`.
  CallArgument(const char* word);
  static CallArgument tuple(const std::vector<CallArgument>& items);

 private:
  friend detail::Handles;
  explicit CallArgument(detail::lazy::Argument state);

  std::shared_ptr<const detail::lazy::Argument> state_;
};

CallArgument keyword(std::string_view name, const CallArgument& value);
/// Where a formula has a dim as a keyword, as in `take(x, h=positions)`.
CallArgument keyword(Axis axis, const CallArgument& value);

/// All the results of any function of a job's `compute` steps: `apply("mean", {x, Axis{0}, keyword("window", 5)})`.
std::vector<Expression> apply(std::string_view function, const std::vector<CallArgument>& arguments);
/// Any elementwise function or cast of a job's `compute` steps: `call("hypot", {x, y})`, `call("float32", {x})`.
Expression call(std::string_view function, const std::vector<Expression>& operands);
/// Any of their reductions, such as `sum` or `max`, over `axes` or else over all.
Expression reduce(std::string_view function, const Expression& operand, const std::vector<int>& axes = {});
/// Of two matrices.
Expression matmul(const Expression& a, const Expression& b);

Expression operator-(const Expression& a);
Expression operator~(const Expression& a);
Expression operator+(const Expression& a, const Expression& b);
Expression operator-(const Expression& a, const Expression& b);
Expression operator*(const Expression& a, const Expression& b);
/// True division, as in Python; `floor_divide` rounds down.
Expression operator/(const Expression& a, const Expression& b);
/// With the sign of `b`, as in Python.
Expression operator%(const Expression& a, const Expression& b);
Expression operator&(const Expression& a, const Expression& b);
Expression operator|(const Expression& a, const Expression& b);
Expression operator^(const Expression& a, const Expression& b);
// For equality, call `equal` and `not_equal`.
Expression operator<(const Expression& a, const Expression& b);
Expression operator<=(const Expression& a, const Expression& b);
Expression operator>(const Expression& a, const Expression& b);
Expression operator>=(const Expression& a, const Expression& b);

}  // namespace ferry
