// A graph over a few arrays, with no job and no syntax.
#pragma once

#include "codegen/lower.hpp"
#include "ops/value.hpp"

namespace ferry::detail {

struct GraphFixture {
  DimId dim(const std::string& name, Index size) {
    program.dims.push_back({name, size});
    return program.dims.size() - 1;
  }
  ArrayId array(const std::string& name, Role role, DType type, const Dims& dims) {
    program.arrays.push_back(
        {.spec = {.name = {name}, .role = role}, .type = type, .dims = dims, .shape = program.shape_of(dims)});
    return program.arrays.size() - 1;
  }
  ops::Value input(const std::string& name, DType type, const Dims& dims) {
    return {graph, graph.load(array(name, Role::kInput, type, dims))};
  }
  /// `name(x, along, more...)`.
  ops::Value along(std::string_view name, TermId x, DimId along, const Terms& more = {}) {
    std::vector operands{ops::Operand::of(x), ops::Operand::of_dim(along)};
    for (const TermId id : more) operands.push_back(ops::Operand::of(id));
    return {graph, ops::build(graph, name, operands).one()};
  }
  /// The steps that store each value in an output.
  std::vector<Step> steps_for(const Terms& values, const NominalMachine& machine = {}) {
    std::vector<codegen::Output> outputs;
    for (const TermId id : values)
      outputs.push_back({array("y", Role::kOutput, graph[id].type, graph[id].dims), id, {1, "y"}});
    return codegen::lower(graph, machine, outputs);
  }

  Program program;
  Graph graph{program};
};

}  // namespace ferry::detail
