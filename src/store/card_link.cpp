#include "store/card_link.hpp"

namespace ferry::detail {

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
    const BusSize size{.slab_bytes = card_lane_bytes(session_.machine().device_bytes), .slabs = 2};
    if (!bus) bus = std::make_unique<Bus>(session_.device(), session_.kernel_cache(), size);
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
