#include "plan/tile_boxes.hpp"

#include <numeric>

namespace ferry::detail {
namespace {

constexpr double kSmallGapBytes = 8192;  // RawArray reads across it.

double ratio(Index a, Index b) { return static_cast<double>(a) / static_cast<double>(b); }

}  // namespace

TileBoxes::TileBoxes(const Array& array, const Tiling& tiling, Extent extent)
    : shape_(array.shape),
      core_(array.box_in(tiling.largest_region(Extent::kCore)).size),
      size_(array.box_in(tiling.largest_region(extent)).size),
      width_(static_cast<double>(size_of(array.type))) {
  for (const Tiling::Axis& axis : tiling.axes) {
    if (!tiling.cuts(array, axis)) repeats_ *= static_cast<double>(ceil_div(tiling.sizes.at(axis.dim), axis.length));
  }
}

double TileBoxes::bytes() const {
  double all = repeats_ * width_;
  for (std::size_t i = 0; i < shape_.size(); ++i) all *= ratio(size_[i], core_[i]) * static_cast<double>(shape_[i]);
  return all;
}

double TileBoxes::cells(const Shape& cell) const {
  double count = 1;
  for (std::size_t i = 0; i < shape_.size(); ++i) count *= static_cast<double>(ceil_div(shape_[i], cell[i]));
  return count;
}

double TileBoxes::pieces(const Shape& cell) const {
  double count = repeats_;
  for (std::size_t i = 0; i < shape_.size(); ++i) count *= pieces_along(i, cell[i]);
  return count;
}

Work TileBoxes::copying(const Shape& cell) const {
  std::size_t dim = shape_.size() - 1;
  while (dim > 0 && size_[dim] == std::min(cell[dim], shape_[dim])) --dim;
  const double runs = runs_along(dim, cell);
  Work work{.pieces = pieces(cell)};
  (bytes() < 1.5 * runs * width_ ? work.lone_elements : work.runs) = runs;
  return work;
}

Work TileBoxes::writing(const Shape& cell) const { return {.writes = runs_along(last_cut(cell), cell)}; }

Work TileBoxes::reading(const Shape& cell) const {
  const std::size_t dim = last_cut(cell);
  const double runs = runs_along(dim, cell);
  const Shape row(cell.begin() + static_cast<Index>(dim), cell.end());
  const double gap = (static_cast<double>(volume(row)) * width_) - (bytes() / runs);
  if (dim == 0 || gap > kSmallGapBytes) return {.reads = runs};
  return {.reads = runs_along(dim - 1, cell), .read_bytes = runs * gap, .runs = runs};
}

double TileBoxes::pieces_along(std::size_t i, Index cell) const {
  const Index tiles = ceil_div(shape_[i], core_[i]);
  const Index cells = ceil_div(shape_[i], cell);
  const Index shared_edges = (shape_[i] - 1) / std::lcm(core_[i], cell);
  if (size_[i] == core_[i]) return static_cast<double>(tiles + cells - 1 - shared_edges);
  const double each = core_[i] % cell == 0
                          ? ratio(core_[i], cell) + static_cast<double>(2 * ceil_div(size_[i] - core_[i], 2 * cell))
                          : ratio(size_[i] - 1, cell) + 1;
  return static_cast<double>(tiles) * std::min(each, static_cast<double>(cells));
}

// The last dim along which a piece is not all of its cell.
std::size_t TileBoxes::last_cut(const Shape& cell) const {
  std::size_t dim = shape_.size() - 1;
  while (dim > 0 && (core_[dim] == shape_[dim] || core_[dim] % cell[dim] == 0)) --dim;
  return dim;
}

// If a run goes along `dim`, through all later dims of its piece.
double TileBoxes::runs_along(std::size_t dim, const Shape& cell) const {
  double count = repeats_;
  for (std::size_t i = 0; i < shape_.size(); ++i) count *= pieces_along(i, i < dim ? 1 : cell[i]);
  return count;
}

}  // namespace ferry::detail
