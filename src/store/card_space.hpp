#pragma once

#include <atomic>

#include "session/session.hpp"
#include "store/tiered_tiles.hpp"

namespace ferry::detail {

/// The room on the cards that one job's arrays really have. A plan's tiers are the most that they get: another process
/// may have taken memory since, and a resumed run or a later segment may hold other arrays than the plan expects. All
/// ranks use it together, and all count the largest share.
class CardSpace {
 public:
  explicit CardSpace(const Session& session) : session_(session) {}

  /// What does not fit on the card may take so much of the host's memory, beyond what is planned there.
  void set_spare_host_bytes(std::size_t bytes) { spare_host_bytes_ = bytes; }

  /// Sets room aside for the next pass's buffers. New arrays would like `wanted` more. False if those that are there
  /// already leave too little.
  bool set_aside(std::size_t buffers, std::size_t wanted);

  /// Memory for a rank's `share` of the tiles, with tiers that are the same on all ranks. If all are on the card, the
  /// pass needs `spared` bytes less for its buffers. With `overflows`, what the card cannot take may go to the host.
  std::shared_ptr<TieredTiles> hold(const Array& array, const Tiling& tiling, TileRange share, Tiers planned,
                                    bool overflows, std::size_t spared = 0);
  /// The same for so many tiles that leave the card. Null unless the hosts have room for all of them.
  std::shared_ptr<TieredTiles> hold_on_spare_host(const Array& array, const Tiling& tiling, TileRange share,
                                                  Index tiles);

 private:
  struct Taken {
    std::atomic<std::size_t> card = 0;
    std::atomic<std::size_t> spare_host = 0;
  };
  [[nodiscard]] Index least_free(bool drops_spares) const;
  [[nodiscard]] Index tiles_for_spare_host(const Array& array, const Tiling& tiling, Index wanted) const;
  /// `overflow` of the tiles on the host take its spare room.
  std::shared_ptr<TieredTiles> lease(const Array& array, const Tiling& tiling, TileRange share, Tiers tiers,
                                     Index overflow, Buffer memory);

  const Session& session_;
  std::shared_ptr<Taken> taken_ = std::make_shared<Taken>();
  std::shared_ptr<CardLink> link_;  // Null until something is to be on the card.
  Index limit_ = 0;                 // Of `taken_->card`.
  std::size_t spare_host_bytes_ = 0;
};

}  // namespace ferry::detail
