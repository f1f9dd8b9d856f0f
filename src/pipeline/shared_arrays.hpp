#pragma once

#include "device/device.hpp"
#include "io/source.hpp"
#include "pipeline/statistics.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// The arrays of a pass that a rank holds whole on its device, for all of its workers.
class SharedArrays {
 public:
  SharedArrays(const Program& program, const Pass& pass, Device& device);

  /// Loads those whose contents have changed. The copies of small ones may still be under way when it returns.
  void load(const std::vector<SourcePtr>& contents, const ReadContext& reading, Statistics& statistics);
  /// Has a stream wait for those.
  void precede(Stream& stream) const;

  [[nodiscard]] std::byte* on_device(SlotId slot) const { return held_.at(slot).device.get(); }
  /// Its pinned twin, if it has one.
  [[nodiscard]] std::byte* on_host(SlotId slot) const { return held_.at(slot).pinned.get(); }

 private:
  struct Held {
    Buffer device;
    Buffer pinned;
    std::weak_ptr<const Source> version;
  };

  void load_in_slabs(const Array& array, const Source& source, std::byte* to, const ReadContext& reading);

  const Program& program_;
  const Pass& pass_;
  Device& device_;
  std::map<SlotId, Held> held_;
  bool is_copying_ = false;
  std::unique_ptr<Event> copied_;
  std::unique_ptr<Stream> stream_;  // Last, so that it drains before the rest goes.
};

}  // namespace ferry::detail
