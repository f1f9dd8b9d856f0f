#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "cluster/service.hpp"
#include "cluster/shares.hpp"
#include "cluster/world.hpp"

namespace ferry {

/// Gives one pass's tiles to a rank's threads, each tile once.
class Dealer {
 public:
  /// Only this rank's own share, with no messages.
  explicit Dealer(TileRange share) : held_(share) {}
  /// Whichever tiles are free, by asking the first rank. It opens a Service::Channel, whose rules apply.
  Dealer(const World& world, Index tiles, Index unit);

  std::optional<Index> next();
  /// After a failure: no rank is given more tiles.
  void cancel();
  /// On the first rank, the fraction of the tiles that has been handed out.
  [[nodiscard]] double progress() const;

 private:
  TileRange ask(int rank) const;

  int rank_ = 0;
  std::mutex mutex_;
  TileRange held_;
  Index tiles_ = held_.size();
  std::atomic<Index> given_ = 0;
  bool may_ask_ = false;
  mutable std::mutex shares_mutex_;
  std::optional<Shares> shares_;
  std::optional<Service::Channel> channel_;
};

}  // namespace ferry
