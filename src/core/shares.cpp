#include "core/shares.hpp"

#include <algorithm>

namespace ferry::detail {

TileRange share_of(int rank, int ranks, Index tiles) {
  const auto start = [&](Index r) { return (r * (tiles / ranks)) + std::min(r, tiles % ranks); };
  return {start(rank), start(rank + 1)};
}

int owner_of(Index tile, int ranks, Index tiles) {
  const Index small = tiles / ranks;
  const Index in_large_shares = (small + 1) * (tiles % ranks);
  return static_cast<int>(tile < in_large_shares ? tile / (small + 1)
                                                 : (tiles % ranks) + ((tile - in_large_shares) / small));
}

}  // namespace ferry::detail
