#include "cluster/shares.hpp"

#include <utility>

namespace ferry::detail {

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
