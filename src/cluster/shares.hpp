#pragma once

#include <vector>

#include "core/tile_set.hpp"

namespace ferry::detail {

/// A rank's even, contiguous share of `tiles`. Low ranks get the odd ones, so a lone tile is the first rank's.
TileRange share_of(int rank, int ranks, Index tiles);
/// The rank whose share holds `tile`.
int owner_of(Index tile, int ranks, Index tiles);

/// Who does which tile. A rank works through its own share from the front, so that neighbouring tiles share chunks
/// and file pages. When it has none left it takes the back half of the largest share.
class Shares {
 public:
  /// Tiles are handed out in aligned runs of `unit`.
  Shares(int ranks, Index tiles, Index unit);

  /// The next tiles for `rank`; none once all are taken.
  TileRange take(int rank);
  /// Nothing more is handed out.
  void cancel() { left_.assign(left_.size(), {}); }
  [[nodiscard]] Index taken() const { return taken_; }

 private:
  Index tiles_;
  Index unit_;
  Index most_;
  std::vector<bool> started_;
  Index taken_ = 0;
  std::vector<TileRange> left_;  // In units.
};

}  // namespace ferry::detail
