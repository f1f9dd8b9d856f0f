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
  if (!is_stopped()) reply = request == Request::kLook ? Share(share_).give_half() : share_.give_half();
}

TileRange TileScheduler::ask(int rank, Request request) const {
  TileRange range;
  checked(channel_).call(rank, bytes_of(request), bytes_of(range));
  return range;
}

std::vector<TileRange> TileScheduler::ask_each(const std::vector<int>& ranks, Request request) const {
  std::vector<TileRange> ranges(ranks.size());
  std::vector<Service::Call> calls;
  calls.reserve(ranks.size());
  for (std::size_t i = 0; i < ranks.size(); ++i)
    calls.emplace_back(checked(channel_), ranks[i], bytes_of(request), bytes_of(ranges[i]));
  for (Service::Call& call : calls) call.wait();
  return ranges;
}

// Mostly no neighbour has any to give. Asking them in turn would end each pass with a round trip for each.
std::optional<Index> TileScheduler::next_run(bool may_ask) {
  std::unique_lock lock(share_mutex_);
  if (const auto run = share_.take(); run || !may_ask || is_dry_) return run;
  lock.unlock();
  const std::vector<TileRange> offers = ask_each(neighbours_, Request::kLook);
  for (std::size_t i = 0; i < neighbours_.size() && !is_dry_; ++i) {
    const TileRange half = offers[i].size() == 0 ? offers[i] : ask(neighbours_[i], Request::kTiles);
    if (half.size() == 0) continue;
    std::swap(neighbours_[0], neighbours_[i]);  // It may well have more.
    lock.lock();
    return (share_ = Share(half)).take();
  }
  is_dry_ = true;
  return std::nullopt;
}

bool TileScheduler::refill(bool may_ask) {
  if (run_.size() > 0) return true;
  const std::optional<Index> run = next_run(may_ask);
  if (!run) return false;
  const Index first = runs_.at(*run) * unit_;
  run_ = {numbers_.count_before(first), numbers_.count_before(first + unit_)};
  return true;
}

std::optional<Index> TileScheduler::next() {
  const TileRange one = next_range([](Index tile) { return tile + 1; }, true);
  return one.size() == 0 ? std::nullopt : std::optional(one.first);
}

TileRange TileScheduler::next_range(const std::function<Index(Index)>& end_of, bool may_ask) {
  if (is_cancelled_) cancel();
  const std::lock_guard lock(mutex_);
  if (is_stopped() || !refill(may_ask)) return {};
  const Index first = numbers_.at(run_.first++);
  Index last = first + 1;
  for (const Index end = end_of(first); last < end && refill(false) && numbers_.at(run_.first) == last; ++last)
    ++run_.first;
  given_ += last - first;
  return {first, last};
}

void TileScheduler::cancel() {
  is_cancelled_ = true;
  if (has_passed_on_.exchange(true) || !channel_) return;
  static_cast<void>(ask_each(neighbours_of(channel_->rank(), ranks_), Request::kCancel));
}

double TileScheduler::progress() const {
  return std::min(1.0, static_cast<double>(given_ * ranks_) / static_cast<double>(std::max<Index>(tiles_, 1)));
}

}  // namespace ferry::detail
