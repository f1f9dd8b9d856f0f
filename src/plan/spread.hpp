// Where the elements are that some ranks read of an array between passes. It counts exactly, and needs no tile.
#pragma once

#include <functional>

#include "plan/tiers.hpp"

namespace ferry::detail {

/// Of the elements that are read, as often as they are. "Own" means on the rank that reads it.
struct Spread {
  Index all = 0;
  Index in_memory = 0;  ///< On a card or a host. The others are in a file.
  Index in_own_memory = 0;
  Index on_card = 0;
  Index on_own_card = 0;

  [[nodiscard]] Index elsewhere() const { return in_memory - in_own_memory; }
};

/// A box that a rank reads, and for how many such reads it stands.
struct BoxRead {
  int rank = 0;
  Box box;
  double times = 1;
};

/// The elements of those reads that are `within` a box, on one rank or else on all.
Index elements_read(const std::vector<BoxRead>& reads, const Box& within, std::optional<int> rank = std::nullopt);

/// How the ranks hold a version or a cache.
struct Holding {
  Tiling tiling;
  Tiers tiers;
  int replicas = 0;  ///< As in an ArrayCache.
  /// If it is read through a strided view: the array that is held, and the view's boxes that show a box of that.
  const Array* origin = nullptr;
  std::function<std::vector<Box>(const Box&)> shown_in;

  [[nodiscard]] TileRange share(int rank, int ranks) const {
    return share_or_replica(rank, ranks, tiling.count(), replicas);
  }
  /// Of what all ranks hold, each element once.
  [[nodiscard]] Spread held(const Array& array, int ranks) const;

  /// If each rank reads its `homes` of the tiles `of`.
  [[nodiscard]] Spread in_tiles(const Array& array, const Tiling& of, Extent extent,
                                const std::vector<TileRange>& homes) const;
  [[nodiscard]] Spread in_boxes(const Array& array, int ranks, const std::vector<BoxRead>& reads) const;
  /// If the first `readers` of the ranks each read all of it.
  [[nodiscard]] Spread whole(const Array& array, int ranks, int readers) const;
  /// If the first `readers` together read so many elements, from anywhere.
  [[nodiscard]] Spread anywhere(const Array& array, int ranks, int readers, Index elements) const;
};

}  // namespace ferry::detail
