// index, broadcast, shift, roll and flip.
#include "ops/algorithms/picking.hpp"

namespace ferry::detail::ops {
namespace {

TermId index(const OpCall& call) {
  call.expect(1, 1);
  return call.graph.index(call.dim(call.operands[0]));
}

TermId broadcast(const OpCall& call) {
  call.expect(2, SIZE_MAX);
  const TermId x = call.array(call.operands[0]);
  Dims dims;
  for (const Operand& operand : std::span(call.operands).subspan(1)) dims = joined(dims, {call.dim(operand)});
  return call.graph.broadcast(x, joined(without(call.graph[x].dims, dims), dims));
}

TermId shift(const OpCall& call) {
  call.expect(3, 3);
  const TermId x = call.value(call.operands[0]);
  const DimId dim = call.dim_of(x, call.operands[1]);
  return shifted(call.graph, x, dim, call.whole(call.operands[2], "a shift's distance"), edges_of(call));
}

TermId roll(const OpCall& call) {
  call.expect(3, 3);
  const TermId x = call.value(call.operands[0]);
  const DimId dim = call.dim_of(x, call.operands[1]);
  return shifted(call.graph, x, dim, -call.whole(call.operands[2], "a roll's distance"), {Boundary::kWrap});
}

TermId flip(const OpCall& call) {
  call.expect(1, SIZE_MAX);
  Graph& graph = call.graph;
  const TermId x = call.array(call.operands[0]);
  Positions positions;
  for (const DimId dim : call.operands.size() == 1 ? graph[x].dims : call.dims_of(x, 1))
    positions.emplace_back(dim, size_value(graph, {dim}) - 1 - index_along(graph, dim));
  return picked(graph, x, positions);
}

Directions flipped_directions(const OpCall& call) {
  Directions all = merged_directions(call.operands);
  for (auto& [dim, direction] : all) {
    const bool is_flipped = call.operands.size() == 1 || contains(call.dims_of(call.value(call.operands[0]), 1), dim);
    if (is_flipped && direction != Direction::kMixed)
      direction = direction == Direction::kForward ? Direction::kReversed : Direction::kForward;
  }
  return all;
}

}  // namespace

void add_positions(Registry& registry) {
  registry.push_back({"index", "index(DIM)", index});
  registry.push_back({"broadcast", "broadcast(x, DIM, ...)", broadcast});
  registry.push_back({"shift", "shift(x, DIM, DISTANCE)", shift, false, {"mode", "fill"}});
  registry.push_back({"roll", "roll(x, DIM, DISTANCE)", roll});
  registry.push_back({.name = "flip", .usage = "flip(x, DIM, ...)", .build = flip, .directions = flipped_directions});
}

}  // namespace ferry::detail::ops
