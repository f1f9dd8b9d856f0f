#pragma once

#include "core/tile_set.hpp"
#include "plan/tiling.hpp"

namespace ferry::detail {

/// Where a rank keeps its share of an array's tiles. It knows nothing of other ranks. The rank's workers and its
/// serving thread call it at the same time, and either call may throw.
class HeldTiles {
 public:
  virtual ~HeldTiles() = default;

  /// Takes `part` of one tile, or all of it, from the host's buffer that holds `from_box`.
  virtual void write(Index tile, const Box& part, const std::byte* from, const Box& from_box) = 0;
  /// Copies `part` into the host's buffer that holds `to_box`. It lies within this rank's tiles, and may cross
  /// thousands of them.
  virtual void read(const Box& part, std::byte* to, const Box& to_box) const = 0;
};

/// `tiles`, in the host's memory.
std::shared_ptr<HeldTiles> hold_on_host(const Array& array, const Tiling& tiling, TileRange tiles);

}  // namespace ferry::detail
