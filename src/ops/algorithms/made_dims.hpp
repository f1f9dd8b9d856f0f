// Dims that follow an `into=`, and get their sizes from a formula.
#pragma once

#include "ops/algorithms/picking.hpp"

namespace ferry::detail::ops {

/// Makes `into` count the blocks of `length` along `dim`, or checks that it does. It gets their coordinates' means.
void make_dim_of_blocks(const OpCall& call, const Operand& operand, DimId into, DimId dim, Index length);

/// Makes `into` from the distinct `labels`, or checks that those are its coordinates. Gives each one's position along
/// it. It throws a LengthSearch unless the host can work the labels out.
TermId positions_of_labels(Graph& graph, const Operand& operand, TermId labels, DimId into);

/// Integer labels into a dim that `compress` or `block=` has made are positions, unless they are its very coordinates.
/// It refuses those that could be meant either way, and may throw a LengthSearch to see them.
TermId positions_in_made_dim(Graph& graph, const Operand& operand, TermId labels, DimId into);

/// Makes `into` count where a condition over `dims` holds. Gives those places, in C order. Along one dim, the
/// coordinates there become its own. It throws a LengthSearch.
TermId places_where(const OpCall& call, const Operand& operand, TermId condition, const Dims& dims, DimId into);

/// Whether an output replaces the dim's coordinates, so that the call's first operand might have either.
bool has_rival_coordinates(const OpCall& call, DimId dim);

/// A dim's coordinates, if the inputs or a formula have given it any.
std::optional<Coordinates> coordinates_of(const Graph& graph, DimId dim);

}  // namespace ferry::detail::ops
