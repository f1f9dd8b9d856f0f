// Where arrays wait between passes: on a rank's card, in its host's memory, or in a file. None of it changes a bit.
#pragma once

#include "core/shares.hpp"
#include "plan/tiling.hpp"

namespace ferry::detail {

/// A rank's share of an array's tiles starts with so many on its card, and so many on its host. The rest are in a file.
struct Tiers {
  Index card = 0;
  Index host = 0;

  [[nodiscard]] TileRange on_card(TileRange share) const { return {share.first, after(share, card)}; }
  [[nodiscard]] TileRange on_host(TileRange share) const { return {after(share, card), after(share, card + host)}; }
  [[nodiscard]] TileRange in_memory(TileRange share) const { return {share.first, after(share, card + host)}; }
  [[nodiscard]] TileRange in_file(TileRange share) const { return {after(share, card + host), share.last}; }
  bool operator==(const Tiers&) const = default;

 private:
  static Index after(TileRange share, Index tiles) { return std::min(share.last, share.first + tiles); }
};

inline TileRange share_or_replica(int rank, int ranks, Index tiles, int replicas) {
  return replicas == 0 ? share_of(rank, ranks, tiles) : TileRange{0, rank < replicas ? tiles : 0};
}

/// A copy of an array that is read more than once, nearer to the GPU than the array itself. It can be dropped at any
/// time, and no checkpoint saves it.
struct ArrayCache {
  ArrayId array = 0;
  Tiling tiling;  ///< Each tile is loaded as a whole, and once.
  Tiers tiers;
  /// So many ranks, from the first, each keep all tiles. With 0, every rank keeps its share and serves the others.
  int replicas = 0;
  bool is_of_version = false;  ///< Whether it is of what a pass has made, and not of the first contents.
  /// Whether the pass has the same tiles, and loads them as it goes. Otherwise they are loaded before it starts.
  bool is_lazy = false;
  std::string input;  ///< The name of the input that it is of, if it may outlast its segment.

  [[nodiscard]] TileRange share(int rank, int ranks) const {
    return share_or_replica(rank, ranks, tiling.count(), replicas);
  }
  /// Whether a later segment's array of the same number has the same contents.
  [[nodiscard]] bool is_still_of(const Program& program) const {
    return !input.empty() && array < program.arrays.size() && program.arrays[array].name() == input;
  }
};

/// What one segment of a job leaves on each card for the next.
struct CardContents {
  std::map<ArrayId, std::size_t> versions;  ///< Their bytes there.
  std::vector<ArrayCache> caches;
};

/// Whether an array's first contents are the very Source that another starts with.
inline bool is_alias(const Program& program, ArrayId id) {
  const Array& array = program.arrays[id];
  return array.copy_of && program.arrays[*array.copy_of].type == array.type;
}

/// What so many tiles of an array take at most.
inline std::size_t bytes_of_tiles(const Array& array, const Tiling& tiling, Index tiles) {
  const auto each = static_cast<Index>(array.bytes_in(tiling.largest_region(Extent::kCore)));
  return std::min(array.bytes(), static_cast<std::size_t>(capped_product(each, tiles)));
}

/// How many of them fit in `room`, up to `wanted`.
inline Index tiles_within_room(const Array& array, const Tiling& tiling, Index wanted, std::size_t room) {
  if (bytes_of_tiles(array, tiling, wanted) <= room) return wanted;
  return static_cast<Index>(room / bytes_of_tiles(array, tiling, 1));
}

/// The host reaches arrays on a card through so many streams, each with a buffer of this size there.
inline constexpr std::size_t kCardLanes = 4;
inline std::size_t card_lane_bytes(std::size_t device_bytes) {
  return std::clamp(device_bytes / 256 / 256 * 256, std::size_t{256}, std::size_t{2} << 20U);
}

}  // namespace ferry::detail
