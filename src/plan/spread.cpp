#include "plan/spread.hpp"

#include "plan/tile_sums.hpp"

namespace ferry::detail {
namespace {

/// What a rank reads within a box, or with no rank what all read.
using Overlap = std::function<Index(std::optional<int> rank, const Box&)>;

Spread spread_of(const Holding& holding, const Array& array, int ranks, Index all, const Overlap& of_reader) {
  const Overlap through_view = [&](std::optional<int> rank, const Box& box) {
    Index elements = 0;
    for (const Box& part : holding.shown_in(box)) elements = capped_sum(elements, of_reader(rank, part));
    return elements;
  };
  const bool is_viewed = holding.origin != nullptr;
  const Overlap& overlap = is_viewed ? through_view : of_reader;
  if (is_viewed) all = overlap(std::nullopt, Box::whole(holding.origin->shape));
  const auto sum = [&](std::optional<int> rank, TileRange tiles) {
    Index elements = 0;
    if (tiles.size() == 0) return elements;
    for (const Box& box : cores_of(is_viewed ? *holding.origin : array, holding.tiling, tiles))
      elements = capped_sum(elements, overlap(rank, box));
    return elements;
  };
  const Tiers tiers = holding.tiers;
  const Index largest = holding.share(0, ranks).size();
  Spread spread{all};
  for (int rank = 0; rank < ranks; ++rank) {
    const TileRange share = holding.share(rank, ranks);
    spread.on_own_card = capped_sum(spread.on_own_card, sum(rank, tiers.on_card(share)));
    spread.in_own_memory = capped_sum(spread.in_own_memory, sum(rank, tiers.in_memory(share)));
    if (holding.replicas > 0) continue;
    if (tiers.card < largest) spread.on_card = capped_sum(spread.on_card, sum(std::nullopt, tiers.on_card(share)));
    if (tiers.card + tiers.host < largest)
      spread.in_memory = capped_sum(spread.in_memory, sum(std::nullopt, tiers.in_memory(share)));
  }
  if (holding.replicas > 0)
    return {all, spread.in_own_memory, spread.in_own_memory, spread.on_own_card, spread.on_own_card};
  if (tiers.card >= largest) spread.on_card = all;
  if (tiers.card + tiers.host >= largest) spread.in_memory = all;
  return spread;
}

}  // namespace

Spread Holding::held(const Array& array, int ranks) const { return whole(array, replicas > 0 ? 1 : ranks, 1); }

Spread Holding::in_tiles(const Array& array, const Tiling& of, Extent extent,
                         const std::vector<TileRange>& homes) const {
  const TileSums sums(array, of, extent);
  const auto ranks = static_cast<int>(homes.size());
  const bool is_core = extent == Extent::kCore || (extent == Extent::kWithHalo && !of.has_halo());
  bool is_alike = is_core && of == tiling && origin == nullptr;
  for (int rank = 0; rank < ranks && is_alike; ++rank)
    is_alike = homes[static_cast<std::size_t>(rank)] == share(rank, ranks);
  if (is_alike) {
    const Spread each = held(array, ranks);
    return {each.all, each.in_memory, each.in_memory, each.on_card, each.on_card};
  }
  return spread_of(*this, array, ranks, sums.elements(), [&](std::optional<int> rank, const Box& box) {
    const TileRange tiles = rank ? homes[static_cast<std::size_t>(*rank)] : TileRange{0, of.count()};
    return tiles.size() == 0 ? 0 : sums.elements(tiles, box);
  });
}

Index elements_read(const std::vector<BoxRead>& reads, const Box& within, std::optional<int> rank) {
  double elements = 0;
  for (const BoxRead& read : reads) {
    if (!rank || read.rank == *rank) elements += read.times * static_cast<double>(intersect(read.box, within).count());
  }
  return static_cast<Index>(std::min(elements, 0x1p60));
}

Spread Holding::in_boxes(const Array& array, int ranks, const std::vector<BoxRead>& reads) const {
  return spread_of(*this, array, ranks, elements_read(reads, Box::whole(array.shape)),
                   [&](std::optional<int> rank, const Box& box) { return elements_read(reads, box, rank); });
}

Spread Holding::whole(const Array& array, int ranks, int readers) const {
  return spread_of(*this, array, ranks, capped_product(volume(array.shape), readers),
                   [&](std::optional<int> rank, const Box& box) {
                     return capped_product(volume(box.size), rank ? Index{*rank < readers ? 1 : 0} : readers);
                   });
}

Spread Holding::anywhere(const Array& array, int ranks, int readers, Index elements) const {
  const Spread each = whole(array, ranks, readers);
  const auto scaled = [&](Index part) {
    return each.all == 0 ? 0 : static_cast<Index>(Integer{part} * elements / each.all);
  };
  return {elements, scaled(each.in_memory), scaled(each.in_own_memory), scaled(each.on_card), scaled(each.on_own_card)};
}

}  // namespace ferry::detail
