#include "store/card_link.hpp"

namespace ferry::detail {

std::unique_ptr<Bus> CardLink::make_bus() const {
  const std::size_t bytes = card_lane_bytes(session_.machine().device_bytes);
  auto bus = std::make_unique<Bus>(session_.device(), session_.kernel_cache(),
                                   BusSize{.slab_bytes = bytes, .slabs = 2, .staging_bytes = bytes});
  bus->reserve();
  return bus;
}

void CardLink::reserve() {
  const std::lock_guard lock(mutex_);
  while (idle_.size() + busy_ < kCardLanes) idle_.push_back(make_bus());
}

void CardLink::use(const std::function<void(Bus&)>& work) {
  const TrafficAccount own = TrafficAccount::present();
  const TrafficScope scope(own.meter != nullptr ? own : account_);
  std::unique_ptr<Bus> bus;
  std::unique_lock lock(mutex_);
  is_free_.wait(lock, [&] { return busy_ < kCardLanes; });
  ++busy_;
  if (!idle_.empty()) {
    bus = std::move(idle_.back());
    idle_.pop_back();
  }
  lock.unlock();
  const auto leave = [&] {
    lock.lock();
    --busy_;
    if (bus) idle_.push_back(std::move(bus));
    is_free_.notify_one();
  };
  try {
    if (!bus) bus = make_bus();
    work(*bus);
    bus->finish();
  } catch (...) {
    bus.reset();  // Its downloads would go to buffers that are about to be freed.
    leave();
    throw;
  }
  leave();
}

}  // namespace ferry::detail
