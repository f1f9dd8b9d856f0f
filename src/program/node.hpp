// Heavy operations: those in which an element of a result depends on more than one element of an operand.
#pragma once

#include "program/term.hpp"

namespace ferry::detail {

/// What a node does, and the ways to do it. It is in `lower/implementation.hpp`; a Graph only compares its address.
struct HeavyPrimitive;

/// What a node knows before the job runs. Its primitive says which of these it uses, and for what.
struct NodeAttributes {
  Dims dims;  ///< Those that it works along.
  Dims into;  ///< Those that take their place.
  Shape numbers;
  Shape offsets;
  const Reducer* reducer = nullptr;
  Boundary boundary = Boundary::kEdge;
  std::optional<DType> type;  ///< What it computes in.

  bool operator==(const NodeAttributes&) const = default;
};

struct ResultType {
  DType type = DType::kFloat64;
  Dims dims;

  bool operator==(const ResultType&) const = default;
};

/// One use of a heavy primitive. It stays a node until the graph is lowered for a machine.
struct HeavyNode {
  const HeavyPrimitive* primitive = nullptr;
  Terms operands;
  NodeAttributes attributes;
  std::vector<ResultType> results;

  bool operator==(const HeavyNode&) const = default;
};

}  // namespace ferry::detail
