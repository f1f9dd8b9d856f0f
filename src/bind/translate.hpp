#pragma once

#include "ops/registry.hpp"

namespace ferry::detail {

/// Turns an expression's syntax into typed terms. It borrows its arguments.
class Translator {
 public:
  /// `assigned` holds the value of each array that an earlier formula of the graph has set.
  Translator(Graph& graph, const Expr& expr, const std::map<ArrayId, TermId>& assigned)
      : graph_(graph), program_(graph.program()), expr_(expr), assigned_(assigned) {}
  virtual ~Translator() = default;

  /// Refuses a call that has several results.
  TermId term(const ExprNode& node);
  /// All results of a call, or else the one value.
  Terms terms(const ExprNode& node);
  /// The same, for so many names on the left.
  Terms terms(const ExprNode& node, std::size_t count);
  /// Of an operand that has been translated, also if the formula as a whole has stopped at a LengthSearch.
  [[nodiscard]] std::optional<TermId> term_so_far(const ExprNode& node) const;
  /// These two are of a node that has been translated.
  [[nodiscard]] Directions directions(const ExprNode& node) const;
  /// Its dims in the order in which they first appear, if that is not their order. See Correction::kDimOrder.
  [[nodiscard]] std::optional<Dims> order_of_appearance(const ExprNode& node) const;

 protected:
  virtual TermId name(const ExprNode& node);
  virtual TermId operation(const ExprNode& node);
  virtual TermId call(const ExprNode& node);
  TermId apply_operator(const ExprNode& node, const std::vector<TermId>& operands);

  Graph& graph_;
  Program& program_;
  const Expr& expr_;

 private:
  ops::Operand operand(const ExprNode& node);
  TermId once(const ExprNode& node);
  TermId translated(const ExprNode& node);
  Terms results_of(const ExprNode& call);
  TermId coordinates(const ExprNode& owner, const std::string& field = "values");
  void note_name(const ExprNode& node, TermId id);
  void note_order(const ExprNode& node, TermId id, bool is_elementwise);
  template <class Body>
  auto at(const ExprNode& node, const Body& body);

  /// What is known of a node of the syntax.
  struct Notes {
    std::optional<TermId> operand;
    Directions directions;
    std::optional<Dims> order_of_appearance;
  };

  const std::map<ArrayId, TermId>& assigned_;
  std::unordered_map<const ExprNode*, Notes> notes_;
};

}  // namespace ferry::detail
