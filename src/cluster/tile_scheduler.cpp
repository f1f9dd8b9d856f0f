#include "cluster/tile_scheduler.hpp"

#include <cstring>

#include "core/checked.hpp"

namespace ferry::detail {

namespace {

TileSet runs_of(const TileSet& tiles, Index unit) {
  TileSet runs;
  for (const TileRange& range : tiles.ranges) runs.add({range.first / unit, ceil_div(range.last, unit)});
  return runs;
}

}  // namespace

TileRange TileScheduler::home_of(const World& world, const TileSet& tiles, Index unit) {
  const TileSet runs = runs_of(tiles, unit);
  const TileRange share = share_of(world.rank(), world.size(), runs.count());
  return share.size() == 0 ? TileRange{} : TileRange{runs.at(share.first), runs.at(share.last - 1) + 1};
}

TileScheduler::TileScheduler(const World& world, TileSet tiles, Index unit, TileRange home)
    : numbers_(std::move(tiles)),
      runs_(runs_of(numbers_, unit)),
      unit_(unit),
      ranks_(world.size()),
      share_({runs_.count_before(home.first), runs_.count_before(home.last)}) {
  if (ranks_ == 1 || tiles_ == 1) return;
  neighbours_ = neighbours_of(world.rank(), ranks_);
  channel_.emplace(world.service(), [this](std::span<const std::byte> request, std::span<std::byte> reply) {
    Request wanted{};
    std::memcpy(&wanted, request.data(), sizeof wanted);
    TileRange range;
    answer(wanted, range);
    std::memcpy(reply.data(), &range, sizeof range);
  });
}

void TileScheduler::answer(Request request, TileRange& reply) {
  if (request == Request::kCancel) is_cancelled_ = true;
  const std::lock_guard lock(share_mutex_);
  if (!is_paused_ && !is_cancelled_) reply = share_.give_half();
}

TileRange TileScheduler::ask(int rank, Request request) const {
  TileRange range;
  checked(channel_).call(rank, bytes_of(request), bytes_of(range));
  return range;
}

std::optional<Index> TileScheduler::next_run() {
  std::unique_lock lock(share_mutex_);
  if (const auto run = share_.take()) return run;
  lock.unlock();
  for (std::size_t i = 0; i < neighbours_.size() && !is_dry_; ++i) {
    const TileRange half = ask(neighbours_[i], Request::kTiles);
    if (half.size() == 0) continue;
    std::swap(neighbours_[0], neighbours_[i]);  // It may well have more.
    lock.lock();
    return (share_ = Share(half)).take();
  }
  is_dry_ = true;
  return std::nullopt;
}

std::optional<Index> TileScheduler::next() {
  if (is_cancelled_) cancel();
  const std::lock_guard lock(mutex_);
  if (is_paused_ || is_cancelled_) return std::nullopt;
  if (run_.size() == 0) {
    const std::optional<Index> run = next_run();
    if (!run) return std::nullopt;
    const Index first = runs_.at(*run) * unit_;
    run_ = {numbers_.count_before(first), numbers_.count_before(first + unit_)};
  }
  ++given_;
  return numbers_.at(run_.first++);
}

void TileScheduler::cancel() {
  is_cancelled_ = true;
  if (has_passed_on_.exchange(true) || !channel_) return;
  for (const int rank : neighbours_of(channel_->rank(), ranks_)) static_cast<void>(ask(rank, Request::kCancel));
}

double TileScheduler::progress() const {
  return std::min(1.0, static_cast<double>(given_ * ranks_) / static_cast<double>(std::max<Index>(tiles_, 1)));
}

}  // namespace ferry::detail
