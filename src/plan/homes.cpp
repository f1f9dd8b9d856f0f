#include "plan/homes.hpp"

#include <bit>

#include "plan/tile_sums.hpp"

namespace ferry::detail {

// A sum in a fixed order is handed out in whole subtrees, each of which a rank can add up by itself.
Index scheduling_unit(const Pass& pass, int ranks) {
  const auto share = static_cast<std::size_t>(pass.tiling.count() / ranks);
  return pass.fixed_order && !pass.keeps_shares
             ? static_cast<Index>(std::bit_floor(std::max<std::size_t>(1, share / 8)))
             : 1;
}

TileRange home_tiles(int rank, int ranks, Index tiles, Index unit) {
  const TileRange runs = share_of(rank, ranks, ceil_div(tiles, unit));
  return {std::min(tiles, runs.first * unit), std::min(tiles, runs.last * unit)};
}

int home_rank(Index tile, int ranks, Index tiles, Index unit) {
  return owner_of(tile / unit, ranks, ceil_div(tiles, unit));
}

std::vector<HeldNode> home_subtrees(const Array& array, const Pass& pass, int ranks) {
  const Index tiles = pass.tiling.count();
  std::vector<HeldNode> nodes;
  for (int rank = 0; rank < ranks; ++rank) {
    const TileRange home = home_tiles(rank, ranks, tiles, scheduling_unit(pass, ranks));
    for (Index at = home.first; at < home.last;) {
      // The tree's last nodes lack some of their tiles.
      const auto left = static_cast<std::size_t>(home.last - at);
      const int level = std::min(std::countr_zero(static_cast<std::size_t>(at)),
                                 std::countr_zero(home.last == tiles ? std::bit_ceil(left) : std::bit_floor(left)));
      const std::vector<Box> cores = cores_of(array, pass.tiling, {at, std::min(tiles, at + (Index{1} << level))});
      Box around = cores.front();
      for (const Box& core : cores) around = enclose(around, core);
      nodes.push_back({{level, at >> level}, around, rank});
      at += Index{1} << level;
    }
  }
  return nodes;
}

Index elements_to_merge(std::vector<HeldNode> nodes, Index tiles) {
  Index elements = 0;
  for (const std::vector<NodeMove>& round : plan_merging(nodes, tiles)) {
    for (const NodeMove& move : round) elements = capped_sum(elements, volume(move.node.box.size));
  }
  return elements;
}

Tiling division_of(const Array& array, int ranks) {
  constexpr std::size_t kLargestCopied = std::size_t{16} << 20U;
  Tiling tiling;
  Index longest = 1;
  for (std::size_t i = 0; ranks > 1 && array.bytes() > kLargestCopied && i < array.rank() && longest < ranks; ++i) {
    if (array.shape[i] <= longest || std::ranges::count(array.dims, array.dims[i]) > 1) continue;
    longest = array.shape[i];
    tiling = {{{array.dims[i], longest}}, {{array.dims[i], ceil_div(longest, ranks)}}, {}};
  }
  return tiling;
}

}  // namespace ferry::detail
