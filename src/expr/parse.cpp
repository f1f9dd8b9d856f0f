#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>

#include "expr/expr.hpp"

namespace ferry::detail {
namespace {

using Type = ExprNode::Type;

struct Operator {
  std::string_view text;
  int precedence;
};

constexpr int kNot = 3;
constexpr int kComparison = 4;
constexpr int kUnary = 11;

// An operator comes before those that are a prefix of it.
constexpr std::array<Operator, 20> kBinary{{
    {"or", 1}, {"and", 2}, {"**", 12}, {"//", 10}, {"<<", 8}, {">>", 8}, {"<=", 4}, {">=", 4}, {"==", 4}, {"!=", 4},
    {"<", 4},  {">", 4},   {"|", 5},   {"^", 6},   {"&", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10},
}};

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }
bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

class Parser {
 public:
  explicit Parser(const Expr& expr) : expr_(expr), text_(expr.source) {
    if (text_.size() > kMaxExprLength)
      refuse(expr.place, "an expression may have at most {} characters", kMaxExprLength);
  }

  ExprNode parse() {
    ExprNode root = binary(0);
    if (peek() != '\0' || at_ < text_.size()) expr_.refuse_at(at_, "expected an operator or the end of the expression");
    return root;
  }

  std::vector<std::string> targets() {
    constexpr const char* kForm = "a compute step has the form NAME = EXPRESSION";
    std::vector<std::string> names;
    do {
      if (!is_word(peek()) || is_digit(peek())) expr_.refuse_at(at_, kForm);
      const ExprNode target = name(Type::kName);
      if (std::ranges::count(names, target.text) > 0)
        expr_.refuse_at(target.offset, fmt::format("'{}' is assigned twice in one step", target.text));
      names.push_back(target.text);
    } while (take(","));
    if (sees("==") || !take("=")) expr_.refuse_at(at_, kForm);
    return names;
  }

 private:
  char peek() {
    while (at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool sees(std::string_view token) {
    peek();
    const std::size_t end = at_ + token.size();
    return text_.substr(at_).starts_with(token) && (!is_word(token[0]) || end == text_.size() || !is_word(text_[end]));
  }

  bool take(std::string_view token) {
    if (!sees(token)) return false;
    at_ += token.size();
    return true;
  }

  void check_depth(int depth, std::size_t offset) const {
    if (depth > kMaxExprDepth) {
      expr_.refuse_at(offset, fmt::format("the expression is nested more than {} deep", kMaxExprDepth));
    }
  }

  [[nodiscard]] ExprNode leaf(Type type, std::string_view text, std::size_t offset) const {
    ExprNode node;
    node.type = type;
    node.text = text;
    node.offset = offset;
    return node;
  }

  void adopt(ExprNode& parent, ExprNode operand) const {
    parent.depth = std::max(parent.depth, operand.depth + 1);
    check_depth(parent.depth, parent.offset);
    parent.operands.push_back(std::move(operand));
  }

  ExprNode binary(int lowest) {
    check_depth(++nesting_, at_);
    ExprNode left = unary();
    for (bool compared = false;;) {
      const auto* op = std::find_if(kBinary.begin(), kBinary.end(), [&](const Operator& o) { return sees(o.text); });
      if (op == kBinary.end() || op->precedence < lowest) break;
      if (compared && op->precedence == kComparison) {
        expr_.refuse_at(at_, "comparisons cannot be chained; write (a < b) & (b < c)");
      }
      compared = op->precedence == kComparison;
      ExprNode node = leaf(Type::kBinary, op->text, at_);
      at_ += op->text.size();
      adopt(node, std::move(left));
      adopt(node, binary(op->text == "**" ? kUnary : op->precedence + 1));
      left = std::move(node);
    }
    --nesting_;
    return left;
  }

  ExprNode unary() {
    for (const std::string_view op : {"-", "+", "~", "not"}) {
      if (!take(op)) continue;
      ExprNode node = leaf(Type::kUnary, op, at_ - op.size());
      adopt(node, binary(op == "not" ? kNot : kUnary));
      return node;
    }
    ExprNode value = primary();
    while (take(".")) {
      ExprNode attribute = name(Type::kAttribute);
      if (sees("(")) refuse_method(value, attribute);
      adopt(attribute, std::move(value));
      value = std::move(attribute);
    }
    if (sees("[")) expr_.refuse_at(at_, "there is no indexing with []; write take(x, DIM=POSITION)");
    return value;
  }

  [[noreturn]] void refuse_method(const ExprNode& owner, const ExprNode& method) const {
    if (owner.type == Type::kName && (owner.text == "np" || owner.text == "numpy" || owner.text == "xr"))
      expr_.refuse_at(owner.offset, fmt::format("functions have no '{}.'; write {}(...)", owner.text, method.text));
    expr_.refuse_at(method.offset, method.text == "astype"
                                       ? "there are no methods; a type's name converts, as in float32(x)"
                                       : fmt::format("there are no methods; write {}({}, ...)", method.text,
                                                     owner.type == Type::kName ? owner.text : "x"));
  }

  ExprNode primary() {
    if (is_digit(peek()) || peek() == '.') return number();
    if (peek() == '"' || peek() == '\'') return word();
    if (sees("[")) expr_.refuse_at(at_, "there are no lists; give an input 'values', or write a tuple as (a, b)");
    if (take("(")) return parenthesised();
    ExprNode node = name(Type::kName);
    if (!take("(")) return node;
    node.type = Type::kCall;
    take_items(node);
    return node;
  }

  ExprNode parenthesised() {
    ExprNode tuple = leaf(Type::kTuple, "", at_ - 1);
    ExprNode first = binary(0);
    if (take(")")) return first;
    if (!take(",")) expr_.refuse_at(at_, "expected ')'");
    adopt(tuple, std::move(first));
    take_items(tuple);
    return tuple;
  }

  // Up to the closing parenthesis.
  void take_items(ExprNode& parent) {
    while (!take(")")) {
      ExprNode item = binary(0);
      const bool is_keyword = parent.type == Type::kCall && item.type == Type::kName && take("=");
      if (is_keyword) {
        item.type = Type::kKeyword;
        adopt(item, binary(0));
      } else if (!parent.operands.empty() && parent.operands.back().type == Type::kKeyword) {
        expr_.refuse_at(item.offset, "arguments with names go last");
      }
      adopt(parent, std::move(item));
      if (sees(")") || take(",")) continue;
      expr_.refuse_at(at_, peek() == '\0'
                               ? "expected ')'; inside [] or {}, YAML needs quotes around anything with a comma"
                               : "expected ',' or ')'");
    }
  }

  ExprNode word() {
    const std::size_t start = at_;
    const std::size_t end = text_.find(text_[start], start + 1);
    if (end == std::string_view::npos) expr_.refuse_at(start, "this quote is not closed");
    at_ = end + 1;
    return leaf(Type::kWord, text_.substr(start + 1, end - start - 1), start);
  }

  ExprNode name(Type type) {
    if (!is_word(peek()) || is_digit(peek())) expr_.refuse_at(at_, "expected a name, a number or '('");
    const std::size_t start = at_;
    while (at_ < text_.size() && is_word(text_[at_])) ++at_;
    return leaf(type, text_.substr(start, at_ - start), start);
  }

  ExprNode number() {
    const std::size_t start = at_;
    const bool hex = text_.substr(at_).starts_with("0x");
    for (; at_ < text_.size(); ++at_) {
      const char c = text_[at_];
      const bool exponent_sign = (c == '+' || c == '-') && !hex && std::tolower(text_[at_ - 1]) == 'e';
      if (!is_word(c) && c != '.' && !exponent_sign) break;
    }
    ExprNode node = leaf(Type::kNumber, text_.substr(start, at_ - start), start);
    if (node.text.ends_with('j')) node.type = Type::kImaginary;
    const auto value = parse_number(text_.substr(start, node.text.size() - (node.text.ends_with('j') ? 1 : 0)));
    if (!value) {
      expr_.refuse_at(start, fmt::format("'{}' is not a number{}", node.text,
                                         node.text.ends_with('f') ? "; leave out the suffix" : ""));
    }
    node.number = *value;
    return node;
  }

  const Expr& expr_;
  std::string_view text_;
  std::size_t at_ = 0;
  int nesting_ = 0;
};

// The innermost call or operator that holds the node at `offset`, or `outer` if there is none. Null if no node is
// there.
const ExprNode* call_around(const ExprNode& node, std::size_t offset, const ExprNode* outer) {
  if (node.type == Type::kCall || node.type == Type::kUnary || node.type == Type::kBinary) outer = &node;
  if (node.offset == offset) return outer;
  for (const ExprNode& operand : node.operands) {
    if (const ExprNode* found = call_around(operand, offset, outer)) return found;
  }
  return nullptr;
}

}  // namespace

void Expr::refuse_at(std::size_t offset, const std::string& message) const {
  if (source.empty() && !root.operands.empty()) {
    const ExprNode* call = call_around(root, offset, &root);
    if (call == nullptr || message.starts_with(call->text + " ")) refuse(place, "{}", message);
    refuse(place, "in '{}': {}", call->text, message);
  }
  if (source == root.text ? !source.empty() : source.empty()) refuse(place, "{}", message);
  const std::size_t first = offset > 60 ? offset - 60 : 0;
  std::string shown = source.substr(first, 100);
  std::replace_if(shown.begin(), shown.end(), [](char c) { return c == '\n' || c == '\t' || c == '\r'; }, ' ');
  refuse(place, "{}\n    {}\n    {}^", message, shown, std::string(offset - first, ' '));
}

Expr parse_expr(std::string source, Place place) {
  Expr expr{std::move(source), std::move(place), {}};
  expr.root = Parser(expr).parse();
  return expr;
}

std::pair<std::vector<std::string>, Expr> parse_assignment(std::string source, Place place) {
  Expr expr{std::move(source), std::move(place), {}};
  Parser parser(expr);
  std::vector<std::string> targets = parser.targets();
  expr.root = parser.parse();
  return {std::move(targets), std::move(expr)};
}

}  // namespace ferry::detail
