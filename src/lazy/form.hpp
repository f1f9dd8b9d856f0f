// What a lazy call does with its operands: an operation of the registry with its arguments, or a few of them nested.
#pragma once

#include <functional>
#include <memory>

#include "expr/expr.hpp"

namespace ferry::detail::lazy {

/// In place of an axis of a call: one of its own, whose length the run finds.
inline constexpr int kFoundAxis = -2;

struct Form;
using FormPtr = std::shared_ptr<const Form>;
using Forms = std::vector<FormPtr>;

/// It never changes, and is only as deep as one NumPy function needs, so functions on it may recurse.
struct Form {
  enum class Kind {
    kCall,      ///< Of the operation `text`.
    kOperator,  ///< The same, written as its operator. Between Python numbers it is Python's.
    kNumber,    ///< One that is not negative. `text` has its digits.
    kName,      ///< A dim, an input, or a constant such as `inf`.
    kWord,
    kTuple,
    kKeyword,   ///< `text=items[0]`.
    kBrackets,  ///< Around `items[0]`, for a reader.
    kResult,    ///< Result number `index` of the only operand, which is a call with several.

    // What a call, or its lowering, fills in.
    kOperand,      ///< Number `index`.
    kAxis,         ///< The dim of the call's axis `index`.
    kAxisKeyword,  ///< That dim as the keyword of `items[0]`.
    kPosition,     ///< Each element's position along the result's axis `index`.
  };

  Kind kind = Kind::kCall;
  std::string text;
  int index = 0;
  Forms items;
  Number number;
  bool is_literal = true;  ///< As an ExprNode's.
  std::size_t hash = 0;    ///< `make_form` sets it.

  bool operator==(const Form& other) const;
};

inline std::size_t mixed(std::size_t hash, std::size_t more) { return (hash ^ more) * 0x100000001b3U + (hash >> 29U); }

FormPtr make_form(Form form);
FormPtr call_form(std::string operation, Forms items);
/// Refuses an operation that has no operator.
FormPtr operator_form(std::string operation, Forms items);
FormPtr name_form(std::string name);
FormPtr word_form(std::string word);
FormPtr keyword_form(std::string keyword, FormPtr value);
FormPtr operand_form(int index);
FormPtr axis_form(int axis);
FormPtr number_form(const Number& number, bool is_literal = true);
/// The operation on the operands from 0 to `count`.
FormPtr plain_form(std::string operation, std::size_t count);

/// With what `change` gives in place of each part, from the leaves up.
FormPtr transformed(const FormPtr& form, const std::function<FormPtr(const FormPtr&)>& change);
/// With a name in place of each axis.
FormPtr with_dims(const FormPtr& form, const std::function<std::string(int axis)>& name_of_axis);
/// How many of its parts are of that kind and have that index.
int count_of(const Form& form, Form::Kind kind, int index);

/// Of a form in which only operands are left to fill in.
ExprNode syntax_of(const Form& form, const std::function<ExprNode(int operand)>& operand);

/// A formula's text, with how tightly its outermost operator binds.
struct Text {
  static constexpr int kTightest = 100;

  std::string text;
  int precedence = kTightest;
  bool has_sign = false;  ///< Whether it is an operator, or a number such as `1e-06` that could be misread as one.
};

/// The text that parses to `syntax_of(form)`. Outputs' fingerprints come from it, so its layout must not change.
Text text_of(const Form& form, const std::function<const Text&(int operand)>& operand);

}  // namespace ferry::detail::lazy
