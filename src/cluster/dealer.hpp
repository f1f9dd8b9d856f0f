#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "cluster/service.hpp"
#include "cluster/shares.hpp"
#include "cluster/world.hpp"

namespace ferry::detail {

/// Gives one pass's tiles to a rank's threads, each tile once.
class Dealer {
 public:
  /// Only this rank's own share, with no messages.
  explicit Dealer(TileRange share) : numbers_{{share}}, held_{0, share.size()} {}
  /// Whichever of `tiles` are free, by asking the first rank. It opens a Service::Channel, whose rules apply.
  Dealer(const World& world, TileSet tiles, Index unit);

  std::optional<Index> next();
  /// No rank is given more tiles.
  void cancel();
  /// On the first rank, the fraction of the tiles that has been handed out.
  [[nodiscard]] double progress() const;

 private:
  TileRange ask(int rank) const;

  int rank_ = 0;
  std::mutex mutex_;
  TileSet numbers_;
  TileRange held_;  // Positions in `numbers_`.
  Index tiles_ = held_.size();
  std::atomic<Index> given_ = 0;
  bool may_ask_ = false;
  mutable std::mutex shares_mutex_;
  std::optional<Shares> shares_;
  std::optional<Service::Channel> channel_;
};

}  // namespace ferry::detail
