#include "cluster/dealer.hpp"

#include <cstring>
#include <utility>

namespace ferry::detail {
namespace {

constexpr int kCancel = -1;

}  // namespace

Dealer::Dealer(const World& world, TileSet tiles, Index unit)
    : rank_(world.rank()), numbers_(std::move(tiles)), tiles_(numbers_.count()) {
  if (world.size() == 1 || tiles_ == 1) {
    held_ = share_of(rank_, world.size(), tiles_);
    return;
  }
  may_ask_ = true;
  if (world.is_first()) shares_.emplace(world.size(), tiles_, unit);
  channel_.emplace(world.service(), [this](std::span<const std::byte> request, std::span<std::byte> reply) {
    int rank = 0;
    std::memcpy(&rank, request.data(), sizeof rank);
    const std::lock_guard lock(shares_mutex_);
    if (rank == kCancel) shares_->cancel();
    const TileRange range = rank == kCancel ? TileRange{} : shares_->take(rank);
    std::memcpy(reply.data(), &range, sizeof range);
  });
}

TileRange Dealer::ask(int rank) const {
  TileRange range;
  channel_->call(0, bytes_of(rank), bytes_of(range));
  return range;
}

std::optional<Index> Dealer::next() {
  const std::lock_guard lock(mutex_);
  if (held_.size() == 0 && may_ask_) held_ = ask(rank_);
  if (held_.size() == 0) {
    may_ask_ = false;
    return std::nullopt;
  }
  ++given_;
  return numbers_.at(held_.first++);
}

void Dealer::cancel() {
  const std::lock_guard lock(mutex_);
  held_ = {};
  if (std::exchange(may_ask_, false)) ask(kCancel);
}

double Dealer::progress() const {
  const std::lock_guard lock(shares_mutex_);
  return static_cast<double>(shares_ ? shares_->taken() : given_.load()) /
         static_cast<double>(std::max<Index>(tiles_, 1));
}

}  // namespace ferry::detail
