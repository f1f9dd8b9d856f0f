#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "cluster/service.hpp"
#include "cluster/shares.hpp"
#include "cluster/tile_queue.hpp"
#include "cluster/world.hpp"

namespace ferry::detail {

/// Gives one pass's tiles to a rank's threads, each tile once. No rank is in charge: each works through its own Share
/// without a message, and then asks a few others for a part of theirs.
class TileScheduler final : public TileQueue {
 public:
  /// Whichever of `tiles` are free, in aligned runs of `unit`, and those in `home` first. It opens a Service::Channel,
  /// whose rules apply.
  TileScheduler(const World& world, TileSet tiles, Index unit, TileRange home);

  /// A rank's even share of `tiles`, as numbers of runs. It keeps that across checkpoints, or each would scatter the
  /// finished tiles further.
  static TileRange home_of(const World& world, const TileSet& tiles, Index unit);

  std::optional<Index> next() override;
  /// The next tile, and as many of those before `end_of(tile)` as follow it without a gap. It takes another rank's
  /// only if it `may_ask`.
  TileRange next_range(const std::function<Index(Index)>& end_of, bool may_ask);
  [[nodiscard]] bool is_stopped() const { return is_paused_ || is_cancelled_; }
  /// This rank is given no more tiles. For a reason that the others will find by themselves.
  void pause() { is_paused_ = true; }
  /// This rank asks no other for tiles.
  void stop_stealing() { is_dry_ = true; }
  /// No rank is given more tiles, once the word has spread.
  void cancel() override;
  /// The fraction of its even share that this rank has taken, which stands for all ranks'.
  [[nodiscard]] double progress() const;

 private:
  enum class Request { kTiles, kLook, kCancel };

  void answer(Request request, TileRange& reply);
  [[nodiscard]] TileRange ask(int rank, Request request) const;
  /// All at once, in the order of `ranks`.
  [[nodiscard]] std::vector<TileRange> ask_each(const std::vector<int>& ranks, Request request) const;
  /// The next run, as a position in `runs_`.
  std::optional<Index> next_run(bool may_ask);
  /// Whether `run_` has a tile now.
  bool refill(bool may_ask);

  TileSet numbers_;
  TileSet runs_;  // Those that have any of the tiles.
  Index tiles_ = numbers_.count();
  Index unit_ = 1;
  int ranks_ = 1;
  std::vector<int> neighbours_;
  std::atomic<Index> given_ = 0;
  std::atomic<bool> is_paused_ = false;
  std::atomic<bool> is_dry_ = false;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> has_passed_on_ = false;

  std::mutex mutex_;  // Of this rank's threads. It is held while waiting for another rank.
  TileRange run_;     // Positions in `numbers_`.
  std::mutex share_mutex_;
  Share share_;
  std::optional<Service::Channel> channel_;
};

}  // namespace ferry::detail
