#include "bus/slab_ring.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {

void SlabRing::pin_next() {
  next_ = std::async(std::launch::async, [this] { return device_.allocate_host(slab_bytes_); });
}

bool SlabRing::start_pinning() {
  if (!std::exchange(may_start_, false) || slabs_.front()) return false;
  pin_next();
  // A slab that an earlier pass has left in the pool comes at once.
  return next_.wait_for(std::chrono::microseconds(500)) != std::future_status::ready;
}

std::byte* SlabRing::room(std::size_t bytes) {
  if (used_ + bytes > slab_bytes_) {
    current_ = (current_ + 1) % slabs_.size();
    used_ = 0;
    if (!transfers_.empty() && transfers_.front().slab == current_) complete_oldest(false);
  }
  if (next_.valid() && !slabs_[current_]) {
    slabs_[current_] = next_.get();
    if (current_ + 1 < slabs_.size()) pin_next();
  }
  if (!slabs_[current_]) slabs_[current_] = device_.allocate_host(slab_bytes_);
  std::byte* const room = slabs_[current_].get() + used_;
  keep(room, bytes);
  return room;
}

void SlabRing::keep(const std::byte* room, std::size_t bytes) {
  used_ =
      static_cast<std::size_t>(round_up(room - slabs_[current_].get() + static_cast<Index>(bytes), kMaxElementBytes));
}

std::unique_ptr<Event> SlabRing::mark(Stream& stream) {
  if (spare_events_.empty()) spare_events_.push_back(device_.make_event());
  std::unique_ptr<Event> event = std::move(spare_events_.back());
  spare_events_.pop_back();
  stream.record(*event);
  return event;
}

void SlabRing::transfer(Stream& stream, double& seconds, const std::function<void()>& enqueue,
                        std::function<void()> then) {
  std::unique_ptr<Event> start = mark(stream);
  enqueue();
  transfers_.push_back({current_, &seconds, std::move(start), mark(stream), std::move(then)});
}

void SlabRing::complete_oldest(bool are_done) {
  const std::size_t slab = transfers_.front().slab;
  const auto end = std::ranges::find_if(transfers_, [&](const Transfer& each) { return each.slab != slab; });
  if (!are_done) std::prev(end)->end->wait();
  for (auto count = end - transfers_.begin(); count > 0; --count) {
    Transfer oldest = std::move(transfers_.front());
    transfers_.pop_front();
    *oldest.seconds += oldest.end->seconds_since(*oldest.start);
    spare_events_.push_back(std::move(oldest.start));
    spare_events_.push_back(std::move(oldest.end));
    if (oldest.then) oldest.then();
  }
}

// An event's wait sleeps, where a stream's would spin on a core that the other workers need.
void SlabRing::finish(Stream& stream) {
  while (!transfers_.empty() && transfers_.front().slab != transfers_.back().slab) complete_oldest(false);
  std::unique_ptr<Event> last = mark(stream);
  last->wait();
  spare_events_.push_back(std::move(last));
  if (!transfers_.empty()) complete_oldest(true);
  current_ = used_ = 0;
}

void SlabRing::release() {
  next_ = {};
  for (Buffer& slab : slabs_) slab.reset();
}

}  // namespace ferry::detail
