// Reading an array at other positions than its own.
#pragma once

#include "ops/value.hpp"

namespace ferry::detail::ops {

/// What lies beyond the ends of a dim.
struct Edges {
  Boundary boundary = Boundary::kEdge;
  std::optional<TermId> fill;  ///< For a constant boundary; zero if it is absent.
};

/// From `mode=` and `fill=`.
Edges edges_of(const OpCall& call);
/// What a constant boundary gives beside `x`.
Value fill_for(const Value& x, const Edges& edges);

/// `x` at `index(dim) + distance`.
TermId shifted(Graph& graph, TermId x, DimId dim, Index distance, const Edges& edges);

/// Dims, and integer positions along them.
using Positions = std::vector<std::pair<DimId, TermId>>;

/// A constant is chosen after the edge has been read.
Boundary for_reading(const Edges& edges);
/// What has been read so, with the constant where a position is beyond its dim.
TermId filled(Graph& graph, TermId inside, const Positions& positions, const Edges& edges);

/// `x` at those positions. Their dims take the place of the dim that they index, which `x` may lack.
TermId picked(Graph& graph, TermId x, const Positions& positions, const Edges& edges = {});

/// `x` at each of the neighbours in a box of `lengths` along `dims`, in C order. The first is `first[i]` away along
/// each.
Terms neighbours(Graph& graph, TermId x, const Dims& dims, const Shape& first, const Shape& lengths,
                 const Edges& edges);

/// A dim for each of the `lengths` of a box along `dims`. `what` is `window`, say.
Dims dims_of_box(Graph& graph, std::string_view what, const Dims& dims, const Shape& lengths);

/// The neighbours as one value, with such dims.
TermId neighbourhood(Graph& graph, TermId x, const Dims& dims, const Shape& first, const Dims& box, const Edges& edges);

/// An array that is in no file of the job, and is there from the start.
TermId given_array(Graph& graph, const std::shared_ptr<const Source>& source, const Dims& dims,
                   std::string_view what = "a value");

}  // namespace ferry::detail::ops
