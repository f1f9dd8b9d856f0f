#pragma once

#include "core/tile_set.hpp"

namespace ferry::detail {

/// A rank's even, contiguous share of `tiles`. Low ranks get the odd ones, so a lone tile is the first rank's.
TileRange share_of(int rank, int ranks, Index tiles);
/// The rank whose share holds `tile`.
int owner_of(Index tile, int ranks, Index tiles);

}  // namespace ferry::detail
