// Which rank has which tiles, unless one takes some from another. The engine goes by this, and so does the prediction
// of its traffic.
#pragma once

#include "core/shares.hpp"
#include "plan/plan.hpp"
#include "plan/reduction_tree.hpp"

namespace ferry::detail {

/// Ranks get a pass's tiles in aligned runs of so many.
Index scheduling_unit(const Pass& pass, int ranks);

/// A rank's even share of `tiles`, in such runs.
TileRange home_tiles(int rank, int ranks, Index tiles, Index unit);
int home_rank(Index tile, int ranks, Index tiles, Index unit);

/// The whole subtrees of a floating-point sum that each rank adds up by itself.
std::vector<HeldNode> home_subtrees(const Array& array, const Pass& pass, int ranks);
/// What passes between ranks until such nodes are one.
Index elements_to_merge(std::vector<HeldNode> nodes, Index tiles);

/// Every rank gets a copy of a small result of a reduction, and this then has no axes. A large one is divided among
/// them.
Tiling division_of(const Array& array, int ranks);

/// An array that a segment inherits stays in memory if a rank has less of it. A file for each number of a loop would
/// cost far more than the bytes that it frees.
inline constexpr std::size_t kLeastSpilledBytes = 4096;

}  // namespace ferry::detail
