#include "plan/tile_sums.hpp"

namespace ferry::detail {
namespace {

// A range of tiles as boxes in the grid of tiles. Each is the longest run of whole rows that starts where the last
// ended.
std::vector<Box> blocks_of(const Shape& counts, TileRange tiles) {
  std::vector<Box> blocks;
  for (Index at = tiles.first; at < tiles.last;) {
    Box& block = blocks.emplace_back(Box{position_in(Box::whole(counts), at), Shape(counts.size(), 1)});
    Index size = 1;
    for (std::size_t i = counts.size(); i-- > 0;) {
      block.size[i] = std::min(counts[i] - block.start[i], (tiles.last - at) / size);
      size *= block.size[i];
      if (block.size[i] < counts[i]) break;
    }
    at += size;
  }
  return blocks;
}

Index corner_tile(const Shape& counts, const Box& block, bool is_last) {
  Index tile = 0;
  for (std::size_t i = 0; i < counts.size(); ++i)
    tile = (tile * counts[i]) + block.start[i] + (is_last ? block.size[i] - 1 : 0);
  return tile;
}

}  // namespace

/// What the tile at one position along an axis shares with a box.
struct TileSums::Overlap {
  Index position = 0;
  Index elements = 1;
  /// Each length, and on which side of each bound the tile's ends lie. The sides change only once along an axis, and
  /// while they do not, a length is linear in the position. So two tiles that agree in this agree with all between.
  Shape state;
};

TileSums::TileSums(const Array& array, const Tiling& tiling, Extent extent)
    : array_(array), extent_(extent), counts_(tiling.counts()), is_moved_(array.dims.size()) {
  for (const Tiling::Axis& axis : tiling.axes) {
    Axis& own = axes_.emplace_back(Axis{{tiling.sizes, {axis}, {}}, {}});
    std::ranges::copy_if(tiling.followers, std::back_inserter(own.alone.followers),
                         [&](const Follower& follower) { return follower.leader == axis.dim; });
    for (std::size_t i = 0; i < array.dims.size(); ++i) {
      if (!tiling.moves(array.dims[i], axis)) continue;
      own.moved.push_back(i);
      is_moved_[i] = true;
    }
  }
}

Index TileSums::elements() const { return elements_of_block(Box::whole(counts_), Box::whole(array_.shape)); }

Index TileSums::elements(TileRange tiles, const Box& within) const {
  Index sum = 0;
  for (const Box& block : blocks_of(counts_, tiles)) sum = capped_sum(sum, elements_of_block(block, within));
  return sum;
}

Index TileSums::elements_of_block(const Box& block, const Box& within) const {
  Index product = 1;
  for (std::size_t i = 0; i < is_moved_.size(); ++i)
    product = capped_product(product, is_moved_[i] ? 1 : within.size[i]);
  for (std::size_t i = 0; i < axes_.size() && product > 0; ++i) {
    if (block.size[i] == 0) return 0;
    const Overlap first = overlap(axes_[i], block.start[i], within);
    const Overlap last = overlap(axes_[i], block.start[i] + block.size[i] - 1, within);
    product = capped_product(product, capped_sum(sum_along(axes_[i], first, last, within), last.elements));
  }
  return product;
}

TileSums::Overlap TileSums::overlap(const Axis& axis, Index position, const Box& within) const {
  const Region region = axis.alone.region(position, extent_);
  Overlap overlap{position, 1, {}};
  for (const std::size_t i : axis.moved) {
    const Index start = region.start(array_.dims[i]);
    const Index end = start + region.length(array_.dims[i], array_.shape[i]);
    const Index low = within.start[i];
    const Index high = low + within.size[i];
    const Index length = std::max<Index>(0, std::min(end, high) - std::max(start, low));
    overlap.elements = capped_product(overlap.elements, length);
    overlap.state.insert(overlap.state.end(),
                         {length, Index{start <= low}, Index{start >= high}, Index{end <= low}, Index{end >= high}});
  }
  return overlap;
}

// From `first` up to `last`, which it leaves out.
Index TileSums::sum_along(const Axis& axis, const Overlap& first, const Overlap& last, const Box& within) const {
  const Index count = last.position - first.position;
  if (count <= 1 || first.state == last.state) return capped_product(count, first.elements);
  const Overlap middle = overlap(axis, first.position + (count / 2), within);
  return capped_sum(sum_along(axis, first, middle, within), sum_along(axis, middle, last, within));
}

std::vector<Box> cores_of(const Array& array, const Tiling& tiling, TileRange tiles) {
  const Shape counts = tiling.counts();
  std::vector<Box> boxes;
  for (const Box& block : blocks_of(counts, tiles)) {
    const auto corner = [&](bool is_last) {
      return array.box_in(tiling.region(corner_tile(counts, block, is_last), Extent::kCore));
    };
    boxes.push_back(enclose(corner(false), corner(true)));
  }
  return boxes;
}

}  // namespace ferry::detail
