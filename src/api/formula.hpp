#pragma once

#include "api/state.hpp"

namespace ferry::detail {

inline constexpr int kMaxFormulaDepth = 1000;

/// A node of an Expression.
struct Formula {
  enum class Form { kArray, kNumber, kCall, kReduce, kMatmul };

  Form form = Form::kArray;
  Shape shape;
  std::string function;
  std::vector<std::shared_ptr<const Formula>> operands;
  std::vector<bool> is_reduced;  ///< For each axis of the operand.
  ferry::Array array;
  std::optional<Scalar> number;
  int depth = 1;
};

}  // namespace ferry::detail
