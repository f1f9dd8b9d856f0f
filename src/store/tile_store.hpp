// Arrays between passes. Each is written in one pass's tiles, and read afterwards in boxes of any shape.
#pragma once

#include "cluster/world.hpp"
#include "io/sink.hpp"
#include "io/source.hpp"
#include "plan/tiling.hpp"
#include "store/fetched_boxes.hpp"
#include "store/held_tiles.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// All ranks create one together, with a barrier between the last write and the first read, and another before they
/// drop it.
class TileStore : public Source, public Sink, public Prefetchable, public Prefetch::Fetcher {
 public:
  /// It outlasts the program that the array is of.
  TileStore(const Array& array, Tiling tiling)
      : Source({array.shape, array.type}),
        array_{.type = array.type, .dims = array.dims, .shape = array.shape},
        tiling_(std::move(tiling)) {}

  /// Of one in a file.
  virtual void sync() const {}

  [[nodiscard]] std::shared_ptr<const Prefetch::Fetched> fetch(const std::vector<Box>& boxes,
                                                               Prefetch::Memory memory) const final;

 protected:
  /// Adds the parts and loads of `boxes`.
  virtual void start(const std::vector<Box>& boxes, FetchedBoxes& fetched) const = 0;
  [[nodiscard]] const LiveFetches& fetches() const { return fetches_; }

  /// What one of so many even shares of the tiles holds.
  [[nodiscard]] std::vector<Box> boxes_of_share(int share, int shares) const;
  /// Cuts `box` into parts that each lie in one share, in a time that does not grow with the tiles.
  void for_each_share_of(const Box& box, int shares, const std::function<void(int, const Box&)>& visit) const;

  [[nodiscard]] const Tiling& tiling() const { return tiling_; }
  [[nodiscard]] std::vector<Index> tiles_holding(const Box& box) const { return tiling_.tiles_holding(array_, box); }
  [[nodiscard]] Box box_of(Index tile) const { return array_.box_in(tiling_.region(tile, Extent::kCore)); }
  [[nodiscard]] std::size_t element_bytes() const { return size_of(array_.type); }
  /// From one tile's storage to the next's.
  [[nodiscard]] std::size_t stride() const {
    return array_.box_in(tiling_.largest_region(Extent::kCore)).count() * element_bytes();
  }

 private:
  Array array_;
  Tiling tiling_;
  mutable LiveFetches fetches_;
};

/// Throws unless this rank sees the file that the first has made in the scratch folder.
void check_scratch_is_shared(const fs::path& path);

/// Makes room for a rank's own tiles. It may throw.
using Hold = std::function<std::shared_ptr<HeldTiles>(TileRange mine)>;
/// Each rank holds its even share of the tiles, and the others reach them by message.
std::shared_ptr<TileStore> store_on_ranks(const Array& array, const Tiling& tiling, const World& world,
                                          const Hold& hold);
/// The same, in the hosts' memory.
std::shared_ptr<TileStore> store_in_memory(const Array& array, const Tiling& tiling, const World& world);

/// One file that all ranks share, which is created unless it is there.
std::shared_ptr<TileStore> store_in_file(const Array& array, const Tiling& tiling, const World& world,
                                         const fs::path& path);

}  // namespace ferry::detail
