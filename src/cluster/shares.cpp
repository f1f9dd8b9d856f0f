#include "cluster/shares.hpp"

#include <algorithm>
#include <utility>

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

std::vector<int> neighbours_of(int rank, int ranks) {
  std::vector<int> others;
  for (int distance = 1; distance < ranks; distance += distance < 8 ? 1 : distance)
    others.push_back((rank + distance) % ranks);
  return others;
}

std::optional<Index> Share::take() {
  is_started_ = true;
  return left_.size() == 0 ? std::nullopt : std::optional(left_.first++);
}

// A rank that has not started keeps its first: it is only a moment behind, and has a device of its own.
TileRange Share::give_half() {
  const Index middle = left_.first + ((left_.size() + (is_started_ ? 0 : 1)) / 2);
  return {middle, std::exchange(left_.last, middle)};
}

}  // namespace ferry::detail
