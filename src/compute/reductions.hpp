// NumPy's reductions, made of the few that tiles can be combined by.
#pragma once

#include "compute/graph.hpp"

namespace ferry::detail::compute {

const Strings& reduction_names();

/// The reduction `name` of a term over some of its dims.
TermId reduce(Graph& graph, const std::string& name, TermId value, const Dims& removed);

}  // namespace ferry::detail::compute
