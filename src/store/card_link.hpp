#pragma once

#include <condition_variable>

#include "bus/bus.hpp"
#include "session/session.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {

/// The host's way to arrays on the card, for threads that have no bus of their own: those that answer other ranks, make
/// checkpoints or save outputs. Any thread may use it.
class CardLink {
 public:
  explicit CardLink(const Session& session) : session_(session) {}

  /// Takes the buses' memory on the card. Arrays must be able to leave when another process has taken all the rest.
  void reserve();
  /// Waits for one of kCardLanes buses to be free, and afterwards for what `work` has given it.
  void use(const std::function<void(Bus&)>& work);

 private:
  [[nodiscard]] std::unique_ptr<Bus> make_bus() const;

  const Session& session_;
  TrafficAccount account_ = TrafficAccount::present();  // For the thread that answers other ranks, which has none.
  std::mutex mutex_;
  std::condition_variable is_free_;
  std::vector<std::unique_ptr<Bus>> idle_;
  std::size_t busy_ = 0;
};

}  // namespace ferry::detail
