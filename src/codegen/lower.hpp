#pragma once

#include "program/graph.hpp"

namespace ferry::detail::codegen {

/// The steps that do `results`, which are plain stores of the graph's terms: generated kernels, and operations' own.
std::vector<Step> lower(Graph& graph, const std::vector<Task>& results, const std::set<ArrayId>& checks = {});

}  // namespace ferry::detail::codegen
