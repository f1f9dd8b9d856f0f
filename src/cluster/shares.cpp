#include "cluster/shares.hpp"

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

// A rank asks about 32 times, however many tiles there are, and more often only towards the end.
Shares::Shares(int ranks, Index tiles, Index unit)
    : tiles_(tiles),
      unit_(unit),
      most_(std::max<Index>(1, tiles / unit / ranks / 32)),
      started_(static_cast<std::size_t>(ranks)) {
  for (int rank = 0; rank < ranks; ++rank) left_.push_back(share_of(rank, ranks, ceil_div(tiles, unit)));
}

TileRange Shares::take(int rank) {
  TileRange& mine = left_.at(static_cast<std::size_t>(rank));
  started_[static_cast<std::size_t>(rank)] = true;
  if (mine.size() == 0) {
    TileRange& largest = *std::max_element(left_.begin(), left_.end(),
                                           [](const TileRange& a, const TileRange& b) { return a.size() < b.size(); });
    // A rank that has not started keeps its first unit: it is only a moment behind, and has a device of its own.
    const bool started = started_[static_cast<std::size_t>(&largest - left_.data())];
    const Index middle = largest.first + ((largest.size() + (started ? 0 : 1)) / 2);
    const TileRange stolen{middle, largest.last};
    largest.last = middle;
    mine = stolen;
  }
  const Index count = std::min(mine.size(), std::clamp<Index>(mine.size() / 4, 1, most_));
  const TileRange range{std::min(tiles_, mine.first * unit_), std::min(tiles_, (mine.first + count) * unit_)};
  mine.first += count;
  taken_ += range.size();
  return range;
}

}  // namespace ferry::detail
