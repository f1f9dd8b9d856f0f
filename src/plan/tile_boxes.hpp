// How the boxes that a pass's tiles have of one array meet a grid: its chunks, its files, or another pass's tiles.
#pragma once

#include "cost/work.hpp"
#include "plan/tiling.hpp"

namespace ferry::detail {

class TileBoxes {
 public:
  TileBoxes(const Array& array, const Tiling& tiling, Extent extent);

  /// Of all the boxes, with halos and with what several tiles have.
  [[nodiscard]] double bytes() const;
  [[nodiscard]] double cells(const Shape& cell) const;
  /// The pieces into which the grid cuts the boxes.
  [[nodiscard]] double pieces(const Shape& cell) const;
  [[nodiscard]] bool hold_whole(const Shape& cell) const { return pieces(cell) <= cells(cell); }

  /// What it takes, beyond the bytes themselves, to move those pieces between cells in memory and the tiles.
  [[nodiscard]] Work copying(const Shape& cell) const;
  /// The same with cells in a file.
  [[nodiscard]] Work writing(const Shape& cell) const;
  [[nodiscard]] Work reading(const Shape& cell) const;

 private:
  [[nodiscard]] double pieces_along(std::size_t i, Index cell) const;
  [[nodiscard]] std::size_t last_cut(const Shape& cell) const;
  [[nodiscard]] double runs_along(std::size_t dim, const Shape& cell) const;

  Shape shape_;
  Shape core_;
  Shape size_;
  double width_;
  double repeats_ = 1;
};

}  // namespace ferry::detail
