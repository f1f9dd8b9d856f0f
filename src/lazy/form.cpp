#include "lazy/form.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace ferry::detail::lazy {
namespace {

using FormKind = Form::Kind;

struct Notation {
  std::string_view operation;
  std::string_view symbol;
  int precedence;
};

constexpr int kComparing = 4;
constexpr int kMostOnBits = 7;
constexpr int kPower = 12;
constexpr std::array<Notation, 19> kNotations{{
    {"add", "+", 9},         {"subtract", "-", 9},       {"multiply", "*", 10},      {"divide", "/", 10},
    {"negative", "-", 11},   {"floor_divide", "//", 10}, {"remainder", "%", 10},     {"power", "**", kPower},
    {"left_shift", "<<", 8}, {"right_shift", ">>", 8},   {"bitwise_and", "&", 7},    {"bitwise_xor", "^", 6},
    {"bitwise_or", "|", 5},  {"equal", "==", 4},         {"not_equal", "!=", 4},     {"less", "<", 4},
    {"less_equal", "<=", 4}, {"greater", ">", 4},        {"greater_equal", ">=", 4},
}};

const Notation& notation_of(std::string_view operation) {
  for (const Notation& notation : kNotations) {
    if (notation.operation == operation) return notation;
  }
  refuse({}, "'{}' has no operator", operation);
}

class Printer {
 public:
  Printer(const Form& root, const std::function<const Text&(int)>& operand)
      : operand_(operand), brackets_all_signs_(root.kind == FormKind::kOperator) {}

  /// It gets brackets unless it binds at least as tightly as `least`.
  void print(const Form& form, int least) {
    switch (form.kind) {
      case FormKind::kOperand: {
        const Text& given = operand_(form.index);
        const bool has_brackets = given.precedence < least || (brackets_all_signs_ && given.has_sign);
        text.append(has_brackets ? "(" : "").append(given.text).append(has_brackets ? ")" : "");
        return;
      }
      case FormKind::kOperator:
        return print_operator(form, least);
      case FormKind::kCall:
      case FormKind::kTuple:
      case FormKind::kBrackets:
        text.append(form.text).append("(");
        for (const FormPtr& item : form.items) {
          text += &item == form.items.data() ? "" : ", ";
          print(*item, 0);
        }
        text += form.kind == FormKind::kTuple && form.items.size() == 1 ? ",)" : ")";
        return;
      case FormKind::kKeyword:
        text.append(form.text).append("=");
        return print(*form.items[0], 0);
      case FormKind::kWord:
        text.append("\"").append(form.text).append("\"");
        return;
      default:
        text += form.text;
    }
  }

  std::string text;

 private:
  void print_operator(const Form& form, int least) {
    const auto [operation, symbol, precedence] = notation_of(form.text);
    text += precedence < least ? "(" : "";
    if (form.items.size() == 2) {
      const bool groups_leftwards = precedence != kComparing && precedence != kPower;
      print_side(*form.items[0], precedence, precedence + (groups_leftwards ? 0 : 1));
      text.append(" ").append(symbol).append(" ");
    } else {
      text += symbol;
    }
    print_side(*form.items.back(), precedence, precedence + 1);
    text += precedence < least ? ")" : "";
  }

  // Few readers know how operators on bits bind, or a remainder beside a comparison.
  void print_side(const Form& side, int outer, int least) {
    const bool is_unclear = side.kind == FormKind::kOperator && side.items.size() == 2 &&
                            (outer == kComparing ? side.text == "remainder" : outer <= kMostOnBits);
    print(side, is_unclear ? Text::kTightest : least);
  }

  const std::function<const Text&(int)>& operand_;
  bool brackets_all_signs_;
};

}  // namespace

bool Form::operator==(const Form& other) const {
  return this == &other ||
         (hash == other.hash && kind == other.kind && index == other.index && is_literal == other.is_literal &&
          text == other.text &&
          std::ranges::equal(items, other.items, [](const FormPtr& a, const FormPtr& b) { return *a == *b; }));
}

FormPtr make_form(Form form) {
  form.hash = mixed(mixed(std::hash<std::string>()(form.text), static_cast<std::size_t>(form.kind)), form.index);
  for (const FormPtr& item : form.items) form.hash = mixed(form.hash, item->hash);
  return std::make_shared<const Form>(std::move(form));
}

FormPtr call_form(std::string operation, Forms items) {
  return make_form({FormKind::kCall, std::move(operation), 0, std::move(items)});
}

FormPtr operator_form(std::string operation, Forms items) {
  if (items.size() != (notation_of(operation).operation == "negative" ? 1U : 2U))
    refuse({}, "the operator of '{}' does not take {} operands", operation, items.size());
  return make_form({FormKind::kOperator, std::move(operation), 0, std::move(items)});
}

FormPtr name_form(std::string name) { return make_form({FormKind::kName, std::move(name)}); }
FormPtr word_form(std::string word) { return make_form({FormKind::kWord, std::move(word)}); }
FormPtr operand_form(int index) { return make_form({FormKind::kOperand, {}, index}); }
FormPtr axis_form(int axis) { return make_form({FormKind::kAxis, {}, axis}); }

FormPtr keyword_form(std::string keyword, FormPtr value) {
  return make_form({FormKind::kKeyword, std::move(keyword), 0, {std::move(value)}});
}

FormPtr number_form(const Number& number, bool is_literal) {
  const double real = to_double(number);
  if (std::signbit(real)) {
    const Number opposite = std::visit([](auto value) { return Number{-value}; }, number);
    return operator_form("negative", {number_form(opposite, is_literal)});
  }
  if (!std::isfinite(real)) return name_form(std::isnan(real) ? "nan" : "inf");
  std::string digits = to_string(number);
  const auto* whole = std::get_if<Integer>(&number);
  if (whole == nullptr && digits.find_first_of(".e") == std::string::npos) digits += ".0";
  const bool is_too_long = whole != nullptr && *whole > Integer{UINT64_MAX};  // A job reads it as a float.
  return make_form({FormKind::kNumber, std::move(digits), 0, {}, is_too_long ? Number{real} : number, is_literal});
}

FormPtr plain_form(std::string operation, std::size_t count) {
  Forms items;
  for (int i = 0; i < static_cast<int>(count); ++i) items.push_back(operand_form(i));
  return call_form(std::move(operation), std::move(items));
}

FormPtr transformed(const FormPtr& form, const std::function<FormPtr(const FormPtr&)>& change) {
  if (form->items.empty()) return change(form);
  Form copy = *form;
  for (FormPtr& item : copy.items) item = transformed(item, change);
  return change(make_form(std::move(copy)));
}

FormPtr with_dims(const FormPtr& form, const std::function<std::string(int axis)>& name_of_axis) {
  return transformed(form, [&](const FormPtr& part) {
    if (part->kind == FormKind::kAxis) return name_form(name_of_axis(part->index));
    return part->kind == FormKind::kAxisKeyword ? keyword_form(name_of_axis(part->index), part->items[0]) : part;
  });
}

int count_of(const Form& form, Form::Kind kind, int index) {
  int count = form.kind == kind && form.index == index ? 1 : 0;
  for (const FormPtr& item : form.items) count += count_of(*item, kind, index);
  return count;
}

ExprNode syntax_of(const Form& form, const std::function<ExprNode(int operand)>& operand) {
  using Type = ExprNode::Type;
  if (form.kind == FormKind::kOperand) return operand(form.index);
  if (form.kind == FormKind::kBrackets) return syntax_of(*form.items[0], operand);
  ExprNode node{.text = form.text, .number = form.number, .is_literal = form.is_literal};
  switch (form.kind) {
    case FormKind::kOperator:
      node.type = form.items.size() == 1 ? Type::kUnary : Type::kBinary;
      node.text = notation_of(form.text).symbol;
      break;
    case FormKind::kCall:
      node.type = Type::kCall;
      break;
    case FormKind::kName:
      node.type = Type::kName;
      break;
    case FormKind::kWord:
      node.type = Type::kWord;
      break;
    case FormKind::kTuple:
      node.type = Type::kTuple;
      break;
    case FormKind::kKeyword:
      node.type = Type::kKeyword;
      break;
    case FormKind::kNumber:
      break;
    default:
      fail("a form still has an axis in place of a dim");
  }
  node.operands.reserve(form.items.size());
  for (const FormPtr& item : form.items) node.operands.push_back(syntax_of(*item, operand));
  return node;
}

Text text_of(const Form& form, const std::function<const Text&(int operand)>& operand) {
  Printer printer(form, operand);
  printer.print(form, 0);
  if (form.kind == FormKind::kOperator) return {std::move(printer.text), notation_of(form.text).precedence, true};
  const bool has_sign = form.kind == FormKind::kNumber && form.text.find_first_of("+-") != std::string::npos;
  return {std::move(printer.text), Text::kTightest, has_sign};
}

}  // namespace ferry::detail::lazy
