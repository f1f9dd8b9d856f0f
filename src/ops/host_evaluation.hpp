#pragma once

#include "program/graph.hpp"

namespace ferry::detail::ops {

/// Computes elementwise terms of real numbers on the host, for what must be known before a job is planned.
class HostEvaluator {
 public:
  /// Throws for a term that it cannot compute. It borrows the graph.
  HostEvaluator(const Graph& graph, const std::vector<TermId>& roots);

  /// Given its operands.
  static bool can_compute(const Term& term);

  /// At one point. `leaf` gives the value there of a load, an index or a node's result.
  void evaluate(const std::function<Number(TermId)>& leaf);
  /// Of a root, or of any part of one.
  [[nodiscard]] const Number& operator[](TermId id) const { return values_[id]; }

 private:
  const Graph& graph_;
  std::vector<TermId> terms_;  // Without the constants.
  std::vector<Number> values_;
  std::vector<Number> operands_;
};

}  // namespace ferry::detail::ops
