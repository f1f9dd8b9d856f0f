#include "engine/batched_tiles.hpp"

#include "plan/read_ahead.hpp"
#include "system/page_advice.hpp"

namespace ferry::detail {

static_assert(kReplyBytes == Service::kRoom);

BatchedTiles::BatchedTiles(const Program& program, const Pass& pass, const std::vector<SourcePtr>& contents)
    : program_(program), pass_(pass), contents_(contents) {
  idle_memory_.reserve(static_cast<std::size_t>(pass.read_ahead.batches));
}

void BatchedTiles::draw_from(TileScheduler& scheduler, const std::function<void()>& work) {
  scheduler_ = &scheduler;
  try {
    work();
    for (const Batch& batch : batches_) batch.prefetch.settle();
  } catch (...) {
    batches_.clear();
    throw;
  }
  put_off_.splice(put_off_.begin(), batches_);
}

std::optional<Index> BatchedTiles::next() {
  if (pass_.read_ahead.slots.empty() || scheduler_->is_stopped()) return scheduler_->next();
  try {
    const std::lock_guard lock(mutex_);
    std::optional<Index> tile = take_tile();
    if (!tile && !has_room()) return scheduler_->next();  // Slow tiles hold it all.
    if (!tile && add_batch(true)) tile = take_tile();
    // After a batch that had nothing to fetch, the tiles may as well stay where other ranks can take them.
    for (bool goes_on = tile.has_value(); goes_on && batches_.back().prefetch.bytes() > 0 && has_room();)
      goes_on = add_batch(false);
    return tile;
  } catch (...) {
    cancel();
    throw;
  }
}

std::optional<Index> BatchedTiles::take_tile() {
  const auto batch = std::ranges::find_if(batches_, [](const Batch& one) { return one.next < one.tiles.last; });
  return batch == batches_.end() ? std::nullopt : std::optional(batch->next++);
}

void BatchedTiles::finish(Index tile) {
  if (pass_.read_ahead.slots.empty()) return;
  const std::lock_guard lock(mutex_);
  const auto batch = std::ranges::find_if(
      batches_, [&](const Batch& one) { return tile >= one.tiles.first && tile < one.tiles.last; });
  if (batch != batches_.end() && --batch->unfinished == 0) batches_.erase(batch);
}

// After a checkpoint a rank mostly goes on with the very tiles that it had put off.
bool BatchedTiles::add_batch(bool may_ask) {
  const auto was_put_off = [&](Index first) { return !put_off_.empty() && put_off_.front().next == first; };
  const TileRange tiles = scheduler_->next_range(
      [&](Index first) {
        return was_put_off(first) ? put_off_.front().tiles.last
                                  : end_of_batch(pass_.tiling, first, pass_.read_ahead.tiles);
      },
      may_ask);
  if (tiles.size() == 0) return false;
  const bool is_fetched = was_put_off(tiles.first);
  if (!is_fetched) put_off_.clear();
  batches_.push_back(
      {tiles, tiles.first, tiles.size(), is_fetched ? std::move(put_off_.front().prefetch) : prefetch_for(tiles)});
  if (is_fetched) put_off_.pop_front();
  return true;
}

Prefetch BatchedTiles::prefetch_for(TileRange tiles) {
  const Tiling& tiling = pass_.tiling;
  Prefetch prefetch(pass_.read_ahead.bytes);
  // A batch that the end of a share cuts short may be several boxes.
  for (TileRange box{tiles.first, tiles.first}; box.last < tiles.last;) {
    box = {box.last, end_of_batch(tiling, box.last, tiles.last - box.last)};
    for (const SlotId id : pass_.read_ahead.slots) {
      const Slot& slot = pass_.slots[id];
      const auto box_of = [&](Index tile) {
        return program_.arrays[slot.array].box_in(tiling.region(tile, slot.extent));
      };
      const Source& source = *contents_[slot.array];
      const Box all = enclose(box_of(box.first), box_of(box.last - 1));
      if (slot.extent != Extent::kWithHalo || !tiling.has_halo()) {
        prefetch.announce(source, all);
        continue;
      }
      // Each tile's halo travels with it, so that what passes between ranks does not depend on where batches end.
      for (Index tile = box.first; tile < box.last; ++tile)
        prefetch.announce(source, box_of(tile), Prefetch::From::kRanks);
      prefetch.announce(source, all, Prefetch::From::kFiles);
    }
  }
  if (prefetch.bytes() > 0) prefetch.start(take_memory());
  return prefetch;
}

bool BatchedTiles::has_memory() const {
  const std::lock_guard lock(memory_mutex_);
  return !idle_memory_.empty() || std::ssize(memory_) < pass_.read_ahead.batches;
}

// It is used again, since new pages would cost more than the copy into them.
Prefetch::Memory BatchedTiles::take_memory() {
  std::unique_lock lock(memory_mutex_);
  if (idle_memory_.empty()) {
    prefer_huge_pages(memory_.emplace_back(pass_.read_ahead.bytes).span());
    idle_memory_.push_back(memory_.back().data());
  }
  std::byte* const memory = idle_memory_.back();
  idle_memory_.pop_back();
  lock.unlock();
  return {memory, [this](std::byte* idle) {
            const std::lock_guard again(memory_mutex_);
            idle_memory_.push_back(idle);
          }};
}

}  // namespace ferry::detail
