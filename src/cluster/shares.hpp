#pragma once

#include <optional>
#include <vector>

#include "core/tile_set.hpp"

namespace ferry::detail {

/// A rank's even, contiguous share of `tiles`. Low ranks get the odd ones, so a lone tile is the first rank's.
TileRange share_of(int rank, int ranks, Index tiles);
/// The rank whose share holds `tile`.
int owner_of(Index tile, int ranks, Index tiles);

/// The ranks that `rank` asks for work: the next eight, and then those at distances of 16, 32, 64, ...
std::vector<int> neighbours_of(int rank, int ranks);

/// A rank works through its share from the front, so that neighbouring tiles share chunks and file pages. Others take
/// from the back.
class Share {
 public:
  explicit Share(TileRange range) : left_(range) {}

  std::optional<Index> take();
  /// The back half of what is left.
  TileRange give_half();

 private:
  TileRange left_;
  bool is_started_ = false;
};

}  // namespace ferry::detail
