#pragma once

#include <deque>
#include <list>

#include "cluster/tile_scheduler.hpp"
#include "core/bytes.hpp"
#include "io/prefetch.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// Carries out a pass's ReadAhead: takes tiles from a scheduler in batches, and starts fetching what each batch will
/// read. No other rank can take those tiles any more, so nothing is fetched in vain.
class BatchedTiles final : public TileQueue {
 public:
  /// It borrows its arguments.
  BatchedTiles(const Program& program, const Pass& pass, const std::vector<SourcePtr>& contents);

  /// Gives the scheduler's tiles while `work` runs. Afterwards nothing is on its way. What has come for tiles that a
  /// checkpoint has put off is kept for the next call.
  void draw_from(TileScheduler& scheduler, const std::function<void()>& work);

  std::optional<Index> next() override;
  void cancel() override { scheduler_->cancel(); }
  void finish(Index tile);

 private:
  struct Batch {
    TileRange tiles;
    Index next;
    Index unfinished;
    Prefetch prefetch;
  };

  /// False if there are no tiles.
  bool add_batch(bool may_ask);
  Prefetch prefetch_for(TileRange tiles);
  [[nodiscard]] bool has_room() const { return !put_off_.empty() || has_memory(); }
  [[nodiscard]] bool has_memory() const;
  Prefetch::Memory take_memory();
  std::optional<Index> take_tile();

  const Program& program_;
  const Pass& pass_;
  const std::vector<SourcePtr>& contents_;
  TileScheduler* scheduler_ = nullptr;

  mutable std::mutex memory_mutex_;  // A worker that reads from a batch may be the last to let go of its memory.
  std::deque<Bytes> memory_;
  std::vector<std::byte*> idle_memory_;

  std::mutex mutex_;
  std::list<Batch> batches_;
  std::list<Batch> put_off_;
};

}  // namespace ferry::detail
