#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <functional>
#include "core/error.hpp"
#include "core/number.hpp"

namespace ferry::detail {

inline constexpr std::size_t kMaxExprLength = 10000;
inline constexpr int kMaxExprDepth = 200;

struct ExprNode {
  enum class Type {
    kNumber,
    kImaginary,  ///< `2j`.
    kName,       ///< `text`.
    kAttribute,  ///< `operands[0].text`.
    kUnary,      ///< `text` is the operator.
    kBinary,     ///< `text` is the operator.
    kCall,       ///< `text` is the function.
    kKeyword,    ///< `text=operands[0]`, among a call's operands.
    kTuple,
    kWord,  ///< `"text"`.
  };
  Type type = Type::kNumber;
  std::string text;
  Number number;
  std::vector<ExprNode> operands;
  std::size_t offset = 0;  ///< Where in the source an error about this node points.
  int depth = 1;
  /// False for a number that is passed to its kernel, as a param is, so that other values need no compiler.
  bool is_literal = true;
};

/// Calls `visit` with a node and all beneath it.
inline void for_each_node(const ExprNode& node, const std::function<void(const ExprNode&)>& visit) {
  visit(node);
  for (const ExprNode& operand : node.operands) for_each_node(operand, visit);
}

/// An expression, parsed or built by a program. The grammar and precedence are Python's.
struct Expr {
  std::string source;  ///< Empty if it was built. Its nodes' offsets then only tell them apart.
  Place place;
  ExprNode root;

  /// Refuses the job with `message`, and the source with a caret at `offset`, or else the function that is there.
  [[noreturn]] void refuse_at(std::size_t offset, const std::string& message) const;
};

Expr parse_expr(std::string source, Place place);

/// Reads `NAME = EXPRESSION`, or `NAME, NAME = EXPRESSION` for a function with several results.
std::pair<std::vector<std::string>, Expr> parse_assignment(std::string source, Place place);

}  // namespace ferry::detail
