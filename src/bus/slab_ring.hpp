#pragma once

#include <deque>
#include <future>

#include "device/device.hpp"
#include "plan/bus_size.hpp"

namespace ferry::detail {

/// A stream's pinned slabs, and the copies that are using them. Small copies share a slab. Each slab is pinned when it
/// is first needed.
class SlabRing {
 public:
  SlabRing(Device& device, const BusSize& size) : device_(device), slab_bytes_(size.slab_bytes), slabs_(size.slabs) {}

  /// Pins the first slab on another thread, and each further one while the one before it is filled. True if the first
  /// is not there yet, so that `room` would wait. Only the first call does anything.
  bool start_pinning();
  /// Pinned memory for the next transfer, of at most a slab. It first completes the transfers that have used it.
  std::byte* room(std::size_t bytes);
  /// Says that only so much of the last room is needed.
  void keep(const std::byte* room, std::size_t bytes);
  /// Calls `enqueue`, whose work uses the last room. Once the stream has done that work, a later call adds its time to
  /// `seconds` and calls `then`, which must not use the ring.
  void transfer(Stream& stream, double& seconds, const std::function<void()>& enqueue, std::function<void()> then = {});
  /// Waits for the stream, and completes every transfer. That is one wait if they fit in one slab.
  void finish(Stream& stream);
  /// After `finish`: gives the slabs back until they are needed again.
  void release();

 private:
  struct Transfer {
    std::size_t slab;
    double* seconds;
    std::unique_ptr<Event> start;
    std::unique_ptr<Event> end;
    std::function<void()> then;
  };

  void pin_next();
  std::unique_ptr<Event> mark(Stream& stream);
  /// The transfers of the slab that has the oldest.
  void complete_oldest(bool are_done);

  Device& device_;
  std::size_t slab_bytes_;
  std::vector<Buffer> slabs_;
  bool may_start_ = true;
  std::future<Buffer> next_;
  std::size_t current_ = 0;  // The slab that is being filled, and how much of it is taken.
  std::size_t used_ = 0;
  std::deque<Transfer> transfers_;
  std::vector<std::unique_ptr<Event>> spare_events_;
};

}  // namespace ferry::detail
