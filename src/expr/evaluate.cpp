#include "expr/evaluate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/element.hpp"
#include "core/promotion.hpp"
#include "core/text.hpp"
#include "expr/ufuncs.hpp"

namespace ferry::detail {
namespace {

using Type = ExprNode::Type;

template <class T>
std::optional<Number> compare(std::string_view op, T a, T b) {
  if (op == "<") return Integer{a < b};
  if (op == "<=") return Integer{a <= b};
  if (op == ">") return Integer{a > b};
  if (op == ">=") return Integer{a >= b};
  if (op == "==") return Integer{a == b};
  if (op == "!=") return Integer{a != b};
  return std::nullopt;
}

class Evaluator {
 public:
  Evaluator(const Expr& expr, const Lookup& lookup) : expr_(expr), lookup_(lookup) {}

  [[nodiscard]] Number value(const ExprNode& node) const {
    if (node.type == Type::kNumber) return node.number;
    if (node.type == Type::kImaginary) expr_.refuse_at(node.offset, "only a compute step can have a complex number");
    if (node.type == Type::kKeyword) expr_.refuse_at(node.offset, "only a compute step's arguments can have names");
    if (node.type == Type::kTuple || node.type == Type::kWord) expr_.refuse_at(node.offset, "a number is needed here");
    if (node.type == Type::kUnary) return unary(node, node.text, value(node.operands[0]));
    if (node.type == Type::kBinary) return binary(node);
    if (node.type == Type::kCall) return call(node);
    return lookup_(expr_, node);
  }

 private:
  // Integers stay below 2^126, so that a sum of two cannot overflow.
  [[nodiscard]] Integer bounded(const ExprNode& node, Integer result, bool overflowed = false) const {
    constexpr Integer kLimit = Integer{1} << 126U;
    if (overflowed || result >= kLimit || result <= -kLimit) expr_.refuse_at(node.offset, "the result is too large");
    return result;
  }

  [[nodiscard]] Integer multiply(const ExprNode& node, Integer a, Integer b) const {
    Integer product = 0;
    const bool overflowed = __builtin_mul_overflow(a, b, &product);
    return bounded(node, product, overflowed);
  }

  [[nodiscard]] Number unary(const ExprNode& node, std::string_view op, const Number& operand) const {
    if (op == "+") return operand;
    if (op == "not") return Integer{to_double(operand) == 0};
    if (op == "-") return std::visit([](auto x) { return Number{-x}; }, operand);
    if (std::holds_alternative<double>(operand)) expr_.refuse_at(node.offset, "'~' needs an integer");
    return ~std::get<Integer>(operand);
  }

  [[nodiscard]] Number binary(const ExprNode& node) const {
    const std::string& op = node.text;
    const Number a = value(node.operands[0]);
    if (op == "and" || op == "or") return (to_double(a) != 0) == (op == "or") ? a : value(node.operands[1]);
    return binary(node, op, a, value(node.operands[1]));
  }

  [[nodiscard]] Number binary(const ExprNode& node, std::string_view op, const Number& a, const Number& b) const {
    if ((op == "/" || op == "//" || op == "%") && to_double(b) == 0) expr_.refuse_at(node.offset, "division by zero");
    const bool whole = std::holds_alternative<Integer>(a) && std::holds_alternative<Integer>(b) && op != "/" &&
                       (op != "**" || to_double(b) >= 0);
    return whole ? integers(node, op, std::get<Integer>(a), std::get<Integer>(b))
                 : reals(node, op, to_double(a), to_double(b));
  }

  [[nodiscard]] Number integers(const ExprNode& node, std::string_view op, Integer a, Integer b) const {
    if (const auto truth = compare(op, a, b)) return *truth;
    if (op == "+") return bounded(node, a + b);
    if (op == "-") return bounded(node, a - b);
    if (op == "*") return multiply(node, a, b);
    if (op == "&") return a & b;
    if (op == "|") return a | b;
    if (op == "^") return a ^ b;
    if (op == "//" || op == "%") {
      const Integer quotient = (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
      return op == "//" ? quotient : a - (quotient * b);
    }
    if (op == "**") {
      Integer power = 1;
      for (; b > 0; b /= 2) {
        if (b % 2 == 1) power = multiply(node, power, a);
        if (b > 1) a = multiply(node, a, a);
      }
      return power;
    }
    if (b < 0 || b > 125) expr_.refuse_at(node.offset, "a shift is from 0 to 125 bits");
    return op == ">>" ? a >> b : multiply(node, a, Integer{1} << b);
  }

  [[nodiscard]] Number reals(const ExprNode& node, std::string_view op, double a, double b) const {
    if (const auto truth = compare(op, a, b)) return *truth;
    if (op == "+") return a + b;
    if (op == "-") return a - b;
    if (op == "*") return a * b;
    if (op == "/") return a / b;
    if (op == "**") return std::pow(a, b);
    if (op != "//" && op != "%") expr_.refuse_at(node.offset, fmt::format("'{}' needs integers", op));
    const double rest = std::fmod(a, b);
    const bool rounds_down = rest != 0 && (rest < 0) != (b < 0);
    if (op == "%") return rounds_down ? rest + b : rest;
    return std::round((a - rest) / b) - (rounds_down ? 1 : 0);
  }

  [[nodiscard]] Number converted(const ExprNode& node, const Number& number, DType type) const {
    if (type == DType::kBool) return Integer{to_double(number) != 0};
    return with_type(type, [&]<class T>(T) -> Number {
      if constexpr (std::is_integral_v<T>) {
        const auto whole = to_integer(std::holds_alternative<double>(number) ? std::trunc(to_double(number)) : number);
        if (!whole) expr_.refuse_at(node.offset, fmt::format("{} does not fit {}", to_string(number), name_of(type)));
        return Integer{static_cast<T>(*whole)};
      } else {
        return cast<double>(cast<T>(to_double(number)));
      }
    });
  }

  [[nodiscard]] Number call(const ExprNode& node) const {
    const std::vector<ExprNode>& operands = node.operands;
    if (const auto type = find_dtype(node.text); type && !is_complex(*type)) {
      if (operands.size() != 1)
        expr_.refuse_at(node.offset, fmt::format("{} takes 1 argument, not {}", node.text, operands.size()));
      return converted(node, value(operands[0]), *type);
    }
    const Ufunc& function = function_of(node);
    // As with `and`, what is not chosen may divide by zero.
    if (function.primitive.opcode == Opcode::kWhere) return value(operands[to_double(value(operands[0])) != 0 ? 1 : 2]);
    std::vector<Number> values;
    values.reserve(operands.size());
    for (const ExprNode& operand : operands) values.push_back(value(operand));
    if (const auto exact = exactly(node, function, values)) return *exact;
    return as_a_formula_would(node, function, values);
  }

  [[nodiscard]] const Ufunc& function_of(const ExprNode& call) const {
    const Ufunc* function = find_ufunc(call.text);
    if (function == nullptr) {
      Strings known{"min", "max", "abs", "float32"};
      for (const Ufunc& each : ufuncs()) known.emplace_back(each.name);
      const std::string hint = suggest(call.text, known);
      expr_.refuse_at(call.offset,
                      fmt::format("unknown function '{}'{}", call.text,
                                  hint.empty() ? "; only elementwise ones of real numbers work here" : hint));
    }
    try {
      function->require_operands(call.text, call.operands.size());
    } catch (const Error& error) {
      expr_.refuse_at(call.offset, error.message());
    }
    return *function;
  }

  // For the functions whose integers could be too large for a formula's types.
  [[nodiscard]] std::optional<Number> exactly(const ExprNode& node, const Ufunc& function,
                                              const std::vector<Number>& values) const {
    if (!function.symbol.empty() && function.computing != Computing::kTruth) {
      return function.arity == 1 ? unary(node, function.symbol, values[0])
                                 : binary(node, function.symbol, values[0], values[1]);
    }
    const Opcode opcode = function.primitive.opcode;
    if (opcode == Opcode::kMinimum || opcode == Opcode::kMaximum) return extreme(values, opcode);
    if (opcode == Opcode::kClip)
      return extreme({extreme({values[0], values[1]}, Opcode::kMaximum), values[2]}, Opcode::kMinimum);
    const Integer* whole = std::get_if<Integer>(values.data());
    if (whole != nullptr && opcode == Opcode::kAbsolute) return *whole < 0 ? -*whole : *whole;
    if (whole != nullptr && opcode == Opcode::kSquare) return multiply(node, *whole, *whole);
    if (whole != nullptr && opcode == Opcode::kRounding) return *whole;
    return std::nullopt;
  }

  static Number extreme(const std::vector<Number>& values, Opcode which) {
    if (std::ranges::any_of(values, [](const Number& each) { return std::isnan(to_double(each)); }))
      return std::nan("");
    const auto below = [](const Number& a, const Number& b) {
      return a.index() == b.index() ? a < b : to_double(a) < to_double(b);
    };
    return which == Opcode::kMinimum ? std::ranges::min(values, below) : std::ranges::max(values, below);
  }

  [[nodiscard]] Number as_a_formula_would(const ExprNode& node, const Ufunc& function,
                                          const std::vector<Number>& values) const {
    const auto is_whole = [](const Number& each) { return std::holds_alternative<Integer>(each); };
    const bool in_integers = (function.kinds & kIntegers) != 0 && std::ranges::all_of(values, is_whole);
    const DType type = function.computing == Computing::kTruth ? DType::kBool
                       : in_integers                           ? DType::kInt64
                                                               : DType::kFloat64;
    if ((function.kinds & kinds_of(type)) == 0)
      expr_.refuse_at(node.offset, fmt::format("{} needs integers", node.text));
    for (const Number& each : values) {
      if (in_integers && !to_element(each, type))
        expr_.refuse_at(node.offset, fmt::format("{} is too large for {}", to_string(each), node.text));
    }
    const Number result = function.primitive.evaluate(type, values);
    // As in Python, what has been rounded is an integer.
    const auto whole = function.primitive.opcode == Opcode::kRounding ? to_integer(result) : std::nullopt;
    return whole ? Number{*whole} : result;
  }

  const Expr& expr_;
  const Lookup& lookup_;
};

}  // namespace

Number evaluate(const Expr& expr, const Lookup& lookup) { return Evaluator(expr, lookup).value(expr.root); }

bool is_true(const Expr& expr, const Lookup& lookup) {
  try {
    return to_double(evaluate(expr, lookup)) != 0;
  } catch (const Error&) {
    return false;
  }
}

Index evaluate_count(const Expr& expr, const Lookup& lookup, std::string_view what, Index least) {
  const Number value = evaluate(expr, lookup);
  const auto whole = to_integer(value);
  if (!whole || *whole < least || *whole > Integer{1} << 60U) {
    refuse(expr.place, "{} must be a whole number from {} to 2^60, not {}{}", what, least, to_string(value),
           !whole && expr.source.find('/') != std::string::npos ? "; '//' divides and rounds down" : "");
  }
  return static_cast<Index>(*whole);
}

std::optional<Number> builtin_constant(std::string_view name) {
  return name == "pi" ? Number{std::numbers::pi} : parse_number(name);
}

void for_each_name(const ExprNode& node, const std::function<void(const ExprNode&)>& visit) {
  if (node.type == Type::kName || node.type == Type::kAttribute) return visit(node);
  for (const ExprNode& operand : node.operands) for_each_name(operand, visit);
}

}  // namespace ferry::detail
