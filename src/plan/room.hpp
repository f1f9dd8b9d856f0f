#pragma once

#include <vector>

#include "core/number.hpp"

namespace ferry::detail {

/// Consecutive moments of a plan, from `first` to `last`.
struct Period {
  std::size_t first = 0;
  std::size_t last = 0;
};

/// The free bytes of one memory at each moment, as a segment tree. They may be fewer than none.
class Room {
 public:
  Room(std::size_t moments, Index bytes);

  void add(Period period, Index bytes) { add(1, all_, period, bytes); }
  [[nodiscard]] Index least(Period period) const { return least(1, all_, period); }

 private:
  struct Node {
    Index added = 0;  ///< To all of its moments.
    Index least = 0;  ///< Among them, with that but without what the nodes above have added.
  };
  void add(std::size_t node, Period own, Period period, Index bytes);
  [[nodiscard]] Index least(std::size_t node, Period own, Period period) const;

  Period all_;
  std::vector<Node> nodes_;
};

}  // namespace ferry::detail
