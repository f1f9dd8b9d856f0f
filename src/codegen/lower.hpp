#pragma once

#include "cost/nominal.hpp"
#include "program/graph.hpp"

namespace ferry::detail::codegen {

/// An array that is to hold a term, which has its type and dims.
struct Output {
  ArrayId array = 0;
  TermId value = 0;
  Assignment assignment;
};

/// The steps that fill `outputs` and make `checks` on this machine: generated kernels, and implementations' own. Only
/// what those need is lowered. An output that the graph also reads keeps its old contents until all have been read.
/// `computed` has the terms that arrays hold already.
std::vector<Step> lower(Graph& graph, const NominalMachine& machine, const std::vector<Output>& outputs,
                        const std::vector<CheckedTotal>& checks = {}, const std::map<TermId, ArrayId>& computed = {});

}  // namespace ferry::detail::codegen
