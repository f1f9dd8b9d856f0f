#include "pipeline/worker.hpp"

#include "io/card_source.hpp"
#include "plan/gpu_buffers.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {

using Owner = Slot::Owner;

Worker::Worker(const Pass& pass, const LoadedProgram& loaded)
    : pass_(pass),
      loaded_(loaded),
      program_(loaded.program()),
      is_apart_(!loaded.device().shares_host_memory() && !pass.on_host),
      loads_(upload_groups(program_, pass, /*are_shared=*/false)),
      memory_(pass.slots.size()),
      twins_(pass.slots.size()),
      views_(pass, loaded),
      marks_{loaded.device().make_event(), loaded.device().make_event()},
      bus_(loaded.device(), loaded.kernel_cache(), pass.bus),
      slots_(pass.slots.size()) {
  Device& device = loaded.device();
  for (SlotId id = 0; id < pass.slots.size(); ++id) {
    const Slot& slot = pass.slots[id];
    if (slot.owner != Owner::kWorker || slot.within) continue;
    memory_[id] = is_apart_ || device.shares_host_memory()
                      ? device.allocate(slot.bytes)
                      : Buffer(new std::byte[slot.bytes], std::default_delete<std::byte[]>());
  }
  for (const SlotId id : slots_seen_by_the_host(program_, pass)) {
    if (is_apart_ && pass.slots[id].owner != Owner::kRank) twins_[id] = Bytes(pass.slots[id].bytes);
  }
}

Box Worker::box_of(SlotId slot) const {
  return program_.arrays[pass_.slots[slot].array].box_in(
      regions_.at(static_cast<std::size_t>(pass_.slots[slot].extent)));
}

// In another's buffer, a slot takes the last pages, so that an overrun still meets the guard.
std::byte* Worker::own_memory(SlotId id) const {
  const Slot& slot = pass_.slots[id];
  if (!slot.within) return memory_[id].get();
  return memory_[*slot.within].get() + ((pass_.slots[*slot.within].bytes - slot.bytes) / 4096 * 4096);
}

SlotMemory Worker::memory_of(SlotId id, const PassContext& context) {
  const Slot& slot = pass_.slots[id];
  const bool is_shared = slot.owner == Owner::kRank;
  std::byte* const data = slot.owner == Owner::kTile ? context.resident->data(slot.array, tile_)
                          : is_shared                ? context.shared.on_device(id)
                                                     : own_memory(id);
  std::byte* const twin = is_shared ? context.shared.on_host(id) : twins_[id].data();
  return {data, is_apart_ ? twin : data, box_of(id).count() * size_of(program_.arrays[slot.array].type), is_shared,
          &bus_};
}

Bus::Labeller Worker::labeller(SlotId slot) const {
  return [this, slot](std::string_view stage, std::size_t bytes) {
    return trace::Label{fmt::format("{} {}", stage, program_.arrays[pass_.slots[slot].array].shown_name()), bytes,
                        describe_tile(program_, pass_.tiling, tile_)};
  };
}

void Worker::run(Index tile, const PassContext& context) {
  tile_ = tile;
  for (const Extent extent : {Extent::kCore, Extent::kWithHalo, Extent::kWhole}) {
    regions_.at(static_cast<std::size_t>(extent)) = pass_.tiling.region(tile, extent);
  }
  for (SlotId id = 0; id < slots_.size(); ++id) slots_[id] = memory_of(id, context);
  load(context);
  invoke(context);
  if (!is_apart_) bus_.finish();
  for (const SlotId slot : pass_.checks) {
    const Array& array = program_.arrays[pass_.slots[slot].array];
    fetch(slot, box_of(slot), array.shape, [this, &array](const Box&, const std::byte* data, const Box&) {
      suspects_.clear();
      array.test(data);
    });
  }
  for (std::size_t i = 0; i < pass_.results.size(); ++i) {
    if (!pass_.results[i].accumulates) store(i, context);
  }
  if (is_apart_) bus_.finish();
  suspects_.clear();
  bus_.timeline().flush();
  statistics_.seconds[Statistics::kInvoke] += marks_[1]->seconds_since(*marks_[0]);
  if (!pass_.steps.empty()) ++statistics_.tiles;
}

void Worker::finish(const PassContext& context) {
  const bool has_run = executor_ && executor_->restart();
  for (std::size_t i = 0; has_run && i < pass_.results.size(); ++i) {
    if (!pass_.results[i].accumulates) continue;
    store(i, context);
    bus_.finish();
  }
  bus_.release();
}

Statistics Worker::take_statistics() {
  const Bus::Seconds seconds = bus_.take_seconds();
  statistics_.seconds[Statistics::kRead] += seconds.reading;
  statistics_.seconds[Statistics::kCopyIn] += seconds.copying_in;
  statistics_.seconds[Statistics::kCopyOut] += seconds.copying_out;
  return std::exchange(statistics_, {});
}

// A load is the first thing that happens to its slot, so all of them can go first.
void Worker::load(const PassContext& context) {
  for (const std::vector<SlotId>& group : loads_) {
    std::vector<Bus::Destination> all;
    const Box box = box_of(group.front());
    if (const ArrayId array = pass_.slots[group.front()].array; pass_.card_views.contains(array)) {
      const auto shared = [&](ArrayId base) { return context.shared.whole(base); };
      views_.load(array, box, slots_[group.front()].device,
                  {bus_, context.contents, context.reading, shared, statistics_, labeller(group.front())});
      continue;
    }
    for (const SlotId slot : group) {
      const ArrayId array = pass_.slots[slot].array;
      all.push_back({context.contents[array].get(), slots_[slot].device});
      statistics_.bytes_read[array] += slots_[slot].bytes;
      if (is_apart_) continue;
      const trace::Span span([&] { return labeller(slot)("read", slots_[slot].bytes); });
      const Stopwatch stopwatch;
      context.contents[array]->read(box, slots_[slot].device, context.reading);
      statistics_.seconds[Statistics::kRead] += stopwatch.seconds();
    }
    if (is_apart_) bus_.upload(all, box, box, context.reading, labeller(group.front()));
  }
  bus_.check_uploads();
}

void Worker::invoke(const PassContext& context) {
  Stream& stream = bus_.stream();
  Executor& executor = executor_ ? *executor_ : executor_.emplace(pass_, loaded_);
  stream.record(*marks_[0]);
  executor.run(stream, tile_, slots_, context.scalars, [&](StepId step, const std::function<void()>& invoke) {
    suspects_.push_back(step);
    bus_.timeline().span(
        [&] { return trace::Label{program_.steps[step].label, 0, describe_tile(program_, pass_.tiling, tile_)}; },
        invoke);
    // A GPU reports a fault later, and to every stream. With one stream asked for, there is no overlap to lose by
    // waiting.
    if (context.step_by_step) stream.finish();
    if (context.step_by_step || !is_apart_) suspects_.clear();
  });
  stream.record(*marks_[1]);
}

void Worker::fetch(SlotId slot, const Box& box, const Shape& unit, const Bus::Take& take) {
  if (!is_apart_) return take(box, slots_[slot].device, box_of(slot));
  bus_.download(slots_[slot].device, box_of(slot), box, program_.arrays[pass_.slots[slot].array].type, unit, take,
                labeller(slot));
}

void Worker::store(std::size_t index, const PassContext& context) {
  const Result& result = pass_.results[index];
  const Array& array = program_.arrays[result.array];
  const Box core = array.box_in(regions_[static_cast<std::size_t>(Extent::kCore)]);
  std::vector<Sink*> sinks = context.sinks[index];
  const auto keeps_on_card = [&](Sink* sink) {
    CardSink* const card = CardSink::of(*sink);
    return card != nullptr && card->take(bus_.stream(), tile_, core, slots_[result.slot].device, box_of(result.slot));
  };
  // The host combines a contribution with the earlier contents.
  if (is_apart_ && (result.reduce == nullptr || result.replaces || result.across_tiles))
    std::erase_if(sinks, keeps_on_card);
  if (sinks.empty()) return;
  Shape unit = result.across_tiles ? array.shape : Shape{};
  for (const Sink* sink : sinks) unit = unit.empty() ? sink->chunk() : unit;
  const auto into = [&](const std::vector<Sink*>& takers) -> Bus::Take {
    return [this, index, takers, &context](const Box& part, const std::byte* data, const Box& data_box) {
      write(index, takers, part, data, data_box, context);
    };
  };
  const bool is_packed = is_apart_ && sinks.size() == 1 && download_width(program_, result) < size_of(array.type);
  const std::optional<Sink::Packer> packer = is_packed ? sinks.front()->packer() : std::nullopt;
  if (!packer) return fetch(result.slot, core, unit, into(sinks));
  bus_.download(slots_[result.slot].device, box_of(result.slot), core, packer->conversion, unit, into({packer->next}),
                into(sinks), labeller(result.slot));
}

void Worker::write(std::size_t index, const std::vector<Sink*>& sinks, const Box& part, const std::byte* data,
                   const Box& data_box, const PassContext& context) {
  suspects_.clear();  // The steps have ended.
  const Result& result = pass_.results[index];
  const DType type = program_.arrays[result.array].type;
  const trace::Span span([&] { return labeller(result.slot)("write", part.count() * size_of(type)); });
  const Stopwatch stopwatch;
  Bytes combined;
  if (result.reduce != nullptr && !result.across_tiles && !result.replaces) {
    combined = Bytes(part.count() * size_of(type));
    context.contents[result.array]->read(part, combined.data(), context.reading);
    result.reduce->combine(type, combined.data(), part, data, part);
    data = combined.data();
  }
  for (Sink* sink : sinks) sink->write(tile_, part, data, data_box);
  statistics_.seconds[Statistics::kWrite] += stopwatch.seconds();
}

}  // namespace ferry::detail
