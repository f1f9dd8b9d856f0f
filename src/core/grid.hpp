#pragma once

#include "core/box.hpp"

namespace ferry::detail {

/// An array's shape cut into equal cells, numbered in C order. Cells at the far edges overhang.
class Grid {
 public:
  Grid(Shape shape, Shape cell);

  /// Cells of at most `elements` where that is possible in multiples of `unit`, and as contiguous as they can be.
  static Grid of_slabs(const Shape& shape, Index elements, const Shape& unit = {});

  [[nodiscard]] Index count() const { return volume(counts_); }
  [[nodiscard]] const Shape& cell_shape() const { return cell_; }
  /// With its overhang.
  [[nodiscard]] Box cell(Index number) const;
  [[nodiscard]] Box clipped_cell(Index number) const { return intersect(cell(number), Box::whole(shape_)); }
  /// The numbers of the cells that `box` touches, in order.
  [[nodiscard]] std::vector<Index> touching(const Box& box) const;

 private:
  Shape shape_;
  Shape cell_;
  Shape counts_;
};

}  // namespace ferry::detail
