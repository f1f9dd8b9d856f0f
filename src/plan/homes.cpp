#include "plan/homes.hpp"

#include <bit>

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
