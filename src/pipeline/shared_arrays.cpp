#include "pipeline/shared_arrays.hpp"

#include "io/card_source.hpp"
#include "plan/gpu_buffers.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {

SharedArrays::SharedArrays(const Pass& pass, const LoadedProgram& loaded)
    : program_(loaded.program()),
      pass_(pass),
      device_(loaded.device()),
      groups_(upload_groups(program_, pass, /*are_shared=*/true)),
      views_(pass, loaded),
      bus_(loaded.device(), loaded.kernel_cache(), pass.shared_bus) {
  const std::set<SlotId> seen_by_the_host = slots_seen_by_the_host(program_, pass);
  for (SlotId id = 0; id < pass.slots.size(); ++id) {
    const Slot& slot = pass.slots[id];
    if (slot.owner != Slot::Owner::kRank) continue;
    slots_[slot.array] = id;
    held_[id].twin = seen_by_the_host.contains(id) && !device_.shares_host_memory() ? Bytes(slot.bytes) : Bytes();
  }
}

void SharedArrays::load(const std::vector<SourcePtr>& contents, const ReadContext& reading, Statistics& statistics) {
  const trace::Span span([&] { return trace::Label{"read shared arrays"}; });
  bool has_loaded = false;
  std::set<ArrayId> views;  // Each comes after the views that it is made from.
  for (const std::vector<SlotId>& group : groups_) {
    const Box whole = Box::whole(program_.arrays[pass_.slots[group.front()].array].shape);
    std::vector<Bus::Destination> changed;
    for (const SlotId id : group) {
      const Slot& slot = pass_.slots[id];
      const SourcePtr& source = contents[slot.array];
      Held& held = held_.at(id);
      if (std::exchange(held.version, source).lock() == source) continue;
      const CardSource* const on_card = CardSource::of(*source);
      held.data = on_card != nullptr ? on_card->whole() : nullptr;
      if (held.data == nullptr) {
        if (!held.own) held.own = device_.allocate(slot.bytes);
        held.data = held.own.get();
        pass_.card_views.contains(slot.array) ? void(views.insert(slot.array))
                                              : changed.push_back({source.get(), held.data});
      }
      if (held.twin.size() > 0) source->read(whole, held.twin.data(), reading);
      if (!views.contains(slot.array)) statistics.bytes_read[slot.array] += slot.bytes;
    }
    if (changed.empty()) continue;
    bus_.upload(changed, whole, whole, reading);
    has_loaded = true;
  }
  for (const ArrayId id : views) {
    bus_.check_uploads();
    const auto shared = [&](ArrayId base) { return whole(base); };
    views_.load(id, Box::whole(program_.arrays[id].shape), on_device(slots_.at(id)),
                {bus_, contents, reading, shared, statistics});
  }
  if (!has_loaded && views.empty()) return;
  bus_.finish();
  bus_.release();
  statistics.seconds[Statistics::kRead] += bus_.take_seconds().reading;
}

}  // namespace ferry::detail
