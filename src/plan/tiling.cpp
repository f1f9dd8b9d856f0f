#include "plan/tiling.hpp"

#include "core/grid.hpp"

namespace ferry::detail {
namespace {

template <class SizeOf>
Tiling with_sizes(Tiling tiling, const SizeOf& size_of_dim) {
  for (const Tiling::Axis& axis : tiling.axes) tiling.sizes[axis.dim] = size_of_dim(axis.dim);
  for (const Follower& follower : tiling.followers) tiling.sizes[follower.dim] = size_of_dim(follower.dim);
  return tiling;
}

}  // namespace

Shape Tiling::counts() const {
  Shape counts;
  for (const Axis& axis : axes) counts.push_back(ceil_div(sizes.at(axis.dim), axis.length));
  return counts;
}

bool Tiling::has_halo() const {
  return std::any_of(axes.begin(), axes.end(), [](const Axis& axis) { return axis.halo > 0; });
}

Index Tiling::count() const {
  Index count = 1;
  for (const Axis& axis : axes) count = capped_product(count, ceil_div(sizes.at(axis.dim), axis.length));
  return count;
}

Region Tiling::region(Index tile, Extent extent) const {
  Region region;
  if (extent == Extent::kWhole) return region;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const Index size = sizes.at(axis->dim);
    const Index count = ceil_div(size, axis->length);
    const Index first = tile % count * axis->length;
    const Index halo = extent == Extent::kWithHalo ? axis->halo : 0;
    const Index start = std::max<Index>(0, first - halo);
    region.set(axis->dim, start, std::min(size, first + axis->length + halo) - start);
    tile /= count;
  }
  for (const Follower& f : followers) {
    const Index size = sizes.at(f.leader);
    const Index start = region.start(f.leader);
    const Index end = start + region.length(f.leader, size);
    region.set(f.dim, start * f.scale, (end == size ? sizes.at(f.dim) : (end * f.scale) + f.extra) - (start * f.scale));
  }
  return region;
}

Region Tiling::largest_region(Extent extent) const {
  Region region;
  if (extent == Extent::kWhole) return region;
  for (const Axis& axis : axes)
    region.set(axis.dim, 0,
               std::min(sizes.at(axis.dim), axis.length + (extent == Extent::kWithHalo ? 2 * axis.halo : 0)));
  for (const Follower& f : followers) {
    const Index size = sizes.at(f.dim);
    const Index leader = sizes.at(f.leader);
    region.set(
        f.dim, 0,
        std::min(size, (region.length(f.leader, leader) * f.scale) + std::max(f.extra, size - (leader * f.scale))));
  }
  return region;
}

bool Tiling::moves(DimId dim, const Axis& axis) const {
  return dim == axis.dim ||
         std::ranges::any_of(followers, [&](const Follower& f) { return f.leader == axis.dim && f.dim == dim; });
}

bool Tiling::cuts(const Array& array, const Axis& axis) const {
  return std::ranges::any_of(array.dims, [&](DimId dim) { return moves(dim, axis); });
}

std::size_t Tiling::axes_of(const Array& array) const {
  return static_cast<std::size_t>(
      std::count_if(axes.begin(), axes.end(), [&](const Axis& axis) { return cuts(array, axis); }));
}

std::vector<Index> Tiling::tiles_holding(const Array& array, const Box& box) const {
  if (box.empty()) return {};
  Box along;  // The box, in the axes' own dims.
  Shape extents;
  Shape lengths;
  for (const Axis& axis : axes) {
    Follower by{axis.dim, axis.dim};
    for (const Follower& f : followers) {
      if (f.leader == axis.dim && array.has(f.dim)) by = f;
    }
    const auto i =
        static_cast<std::size_t>(std::find(array.dims.begin(), array.dims.end(), by.dim) - array.dims.begin());
    const auto leader_at = [&](Index position) { return std::min(position / by.scale, sizes.at(axis.dim) - 1); };
    along.start.push_back(leader_at(box.start[i]));
    along.size.push_back(leader_at(box.start[i] + box.size[i] - 1) + 1 - along.start.back());
    extents.push_back(sizes.at(axis.dim));
    lengths.push_back(axis.length);
  }
  return Grid(extents, lengths).touching(along);
}

Tiling tiling_along(const Shape& sizes, std::vector<Tiling::Axis> axes, std::vector<Follower> followers) {
  return with_sizes({{}, std::move(axes), std::move(followers)}, [&](DimId dim) { return sizes.at(dim); });
}

Tiling tiling_along(const Program& program, std::vector<Tiling::Axis> axes, std::vector<Follower> followers) {
  return with_sizes({{}, std::move(axes), std::move(followers)}, [&](DimId dim) { return program.dims[dim].size; });
}

std::string describe_tile(const Program& program, const Tiling& tiling, Index tile) {
  const Region core = tiling.region(tile, Extent::kCore);
  Strings ranges;
  for (const Tiling::Axis& axis : tiling.axes) {
    const Index start = core.start(axis.dim);
    ranges.push_back(
        fmt::format("{}={}:{}", program.dims[axis.dim].shown_name(), start, start + core.length(axis.dim, 0)));
  }
  return ranges.empty() ? "the whole arrays" : join(ranges);
}

}  // namespace ferry::detail
