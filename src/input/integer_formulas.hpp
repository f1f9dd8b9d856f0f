// Integers of which some may be missing unpack to floats with NaN. Where only integers can serve, a formula is
// rewritten to use two companions of such an array instead: its integers, and booleans that say which are missing.
#pragma once

#include "input/input.hpp"

namespace ferry::detail {

/// The number that a node stands for, if it is a literal or a param, perhaps negated or cast.
std::optional<Number> constant_in(const ExprNode& node, const Job& job);

/// Calls `visit` with each compute step, also in loops.
void for_each_formula(const std::vector<StepSpec>& steps, const std::function<void(const ComputeSpec&)>& visit);

class IntegerFormulas {
 public:
  /// Bits that say which inputs an integer value is made from.
  enum Origin : unsigned {
    kMarked = 1,  ///< Integral ones.
    kLarge = 2,   ///< Those of them that stay integers, because float64 would round them.
    kTyped = 4,   ///< Those that stay integers by their `dtype`.
  };

  /// `by_kernels` has the arrays that kernels write, and whether they write integers. It borrows the job's params.
  IntegerFormulas(const Job& job, const std::map<std::string, Input>& inputs,
                  const std::map<std::string, Unpacked>& unpacked, const std::map<std::string, bool>& by_kernels);

  /// 0 unless it would be integers if nothing were unpacked.
  [[nodiscard]] unsigned origin_of(const ExprNode& node) const;
  /// Whether it is integers as it stands, because it is the result of an operation on bits.
  [[nodiscard]] static bool is_of_bits(const ExprNode& node);

  /// As the job means it.
  ExprNode value(const ExprNode& node) { return rewritten(node, Form::kValue); }
  /// With the type and the values that it would have if nothing were unpacked.
  ExprNode integers(const ExprNode& node) { return rewritten(node, Form::kStored); }
  /// Where those integers come from missing ones.
  ExprNode missing(const ExprNode& node);
  /// Those integers, with `fill` where they do.
  ExprNode filled(const ExprNode& node, const Number& fill);

  /// The companions that have been used, in order.
  [[nodiscard]] const std::vector<Companion>& companions() const { return companions_; }

 private:
  enum class Form {
    kValue,
    kStored,
    kExact,  ///< The same, but arithmetic is done in int64, so that it wraps no sooner than floats would round.
    kWide,   ///< An operand of such arithmetic.
  };

  /// Arrays, each with what gives it its type and its values. They are in the order of the steps, which is nearly
  /// always the one in which they depend on each other.
  using Sources = std::vector<std::pair<std::string, std::vector<const ExprNode*>>>;

  void find_whole_arrays(const Sources& sources);
  void find_origins(const Sources& sources);
  [[nodiscard]] unsigned origin_of_whole(const ExprNode& node) const;
  [[nodiscard]] bool is_whole(const ExprNode& node) const;
  ExprNode companion(const ExprNode& name, bool is_mask);
  ExprNode rewritten(const ExprNode& node, Form form);
  ExprNode operand_of(const ExprNode& node, const ExprNode& operand, Form form);
  ExprNode keyword_of(const ExprNode& call, const ExprNode& keyword);
  ExprNode truth(const ExprNode& node);
  std::optional<ExprNode> test_for_a_mark(const ExprNode& comparison);
  std::optional<ExprNode> exact_comparison(const ExprNode& comparison);

  const Job& job_;
  std::map<std::string, Packing> unpacked_by_default_;
  std::set<std::string> arrays_;
  std::set<std::string> whole_;  // The arrays that would hold integers or booleans if nothing were unpacked.
  std::map<std::string, unsigned> origins_;  // None is 0.
  bool has_large_ = false;
  std::vector<Companion> companions_;
  std::set<std::string> used_companions_;
};

}  // namespace ferry::detail
