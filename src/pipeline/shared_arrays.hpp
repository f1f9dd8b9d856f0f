#pragma once

#include "bus/bus.hpp"
#include "pipeline/loaded_program.hpp"
#include "pipeline/statistics.hpp"
#include "pipeline/view_maker.hpp"

namespace ferry::detail {

/// The arrays of a pass that a rank holds whole on its device, for all of its workers.
class SharedArrays {
 public:
  SharedArrays(const Pass& pass, const LoadedProgram& loaded);

  /// Loads those whose contents have changed.
  void load(const std::vector<SourcePtr>& contents, const ReadContext& reading, Statistics& statistics);

  [[nodiscard]] std::byte* on_device(SlotId slot) const { return held_.at(slot).data; }
  /// Of an array that has such a slot.
  [[nodiscard]] const std::byte* whole(ArrayId array) const { return on_device(slots_.at(array)); }
  /// Its twin, if a host step needs one.
  [[nodiscard]] std::byte* on_host(SlotId slot) const { return held_.at(slot).twin.data(); }

 private:
  struct Held {
    std::byte* data = nullptr;  ///< In `own`, unless the array is whole on the card already. Steps only read it.
    Buffer own;
    Bytes twin;
    std::weak_ptr<const Source> version;
  };

  const Program& program_;
  const Pass& pass_;
  Device& device_;
  std::vector<std::vector<SlotId>> groups_;
  std::map<SlotId, Held> held_;
  std::map<ArrayId, SlotId> slots_;
  ViewMaker views_;
  Bus bus_;  // Last, so that its stream drains before the rest goes.
};

}  // namespace ferry::detail
