// Exact sums over a pass's tiles, in a time that grows only with the logarithm of their number. They rest on
// Tiling::region alone, so edges, halos and followers are as the engine has them.
#pragma once

#include "core/tile_set.hpp"
#include "plan/tiling.hpp"

namespace ferry::detail {

class TileSums {
 public:
  /// Of the boxes that the tiles have of `array`. It borrows both.
  TileSums(const Array& array, const Tiling& tiling, Extent extent);

  /// In all tiles' boxes. Like every sum here it stops at 2^60.
  [[nodiscard]] Index elements() const;
  /// The part of some tiles' boxes that lies in `within`.
  [[nodiscard]] Index elements(TileRange tiles, const Box& within) const;

 private:
  struct Axis {
    Tiling alone;                    ///< With no other axis.
    std::vector<std::size_t> moved;  ///< The array's axes that it cuts.
  };
  struct Overlap;

  [[nodiscard]] Index elements_of_block(const Box& block, const Box& within) const;
  [[nodiscard]] Overlap overlap(const Axis& axis, Index position, const Box& within) const;
  [[nodiscard]] Index sum_along(const Axis& axis, const Overlap& first, const Overlap& last, const Box& within) const;

  const Array& array_;
  Extent extent_;
  Shape counts_;
  std::vector<Axis> axes_;
  std::vector<bool> is_moved_;
};

/// The cores of a range of tiles, as at most two boxes of `array` for each axis.
std::vector<Box> cores_of(const Array& array, const Tiling& tiling, TileRange tiles);

inline Index capped_sum(Index a, Index b) { return std::min(a + b, Index{1} << 60U); }

}  // namespace ferry::detail
