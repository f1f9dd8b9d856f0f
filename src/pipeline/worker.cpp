#include "pipeline/worker.hpp"

#include "core/checked.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {

using Owner = Slot::Owner;

Worker::Worker(const Pass& pass, const LoadedProgram& loaded)
    : pass_(pass),
      program_(loaded.program()),
      is_apart_(!loaded.device().shares_host_memory() && !pass.on_host),
      executor_(pass, loaded),
      slots_(pass.slots.size()) {
  Device& device = loaded.device();
  if (is_apart_ && pass.pinned_block_bytes > 0) pinned_ = device.allocate_host(pass.pinned_block_bytes);
  std::size_t pinned = 0;
  for (const Slot& slot : pass.slots) {
    memory_.push_back(slot.owner != Owner::kWorker || slot.within ? nullptr
                      : pass.on_host                              ? device.allocate_host(slot.bytes)
                                                                  : device.allocate(slot.bytes));
    const bool is_staged = is_apart_ && slot.staged && slot.owner != Owner::kRank;
    staging_.push_back(is_staged ? pinned_.get() + std::exchange(pinned, pinned + slot.pinned_bytes()) : nullptr);
    if (slot.encoded_bytes > 0 && !decoder_) decoder_.emplace(pass, device, loaded.decoding_kernels());
  }

  for (auto& mark : marks_) mark = device.make_event();
  stream_ = device.make_stream();
  timeline_.emplace(device, *stream_);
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

SlotMemory Worker::memory_of(SlotId id, const PassContext& context) const {
  const Slot& slot = pass_.slots[id];
  const bool is_shared = slot.owner == Owner::kRank;
  std::byte* const data = slot.owner == Owner::kTile ? context.resident->data(slot.array, tile_)
                          : is_shared                ? context.shared.on_device(id)
                                                     : own_memory(id);
  std::byte* const staging = is_shared ? context.shared.on_host(id) : staging_[id];
  return {data, is_apart_ ? staging : data, box_of(id).count() * size_of(program_.arrays[slot.array].type), is_shared};
}

trace::Label Worker::label(std::string_view stage, SlotId slot) const {
  return {fmt::format("{} {}", stage, program_.arrays[pass_.slots[slot].array].shown_name()), slots_[slot].bytes,
          describe_tile(program_, pass_.tiling, tile_)};
}

void Worker::run(Index tile, const PassContext& context) {
  tile_ = tile;
  for (const Extent extent : {Extent::kCore, Extent::kWithHalo, Extent::kWhole}) {
    regions_.at(static_cast<std::size_t>(extent)) = pass_.tiling.region(tile, extent);
  }
  for (SlotId id = 0; id < slots_.size(); ++id) slots_[id] = memory_of(id, context);
  Stopwatch stopwatch;
  read(context);
  statistics_.seconds[Statistics::kRead] += stopwatch.lap();
  copy_in(context);
  enqueue(context);
  marks_[3]->wait();
  suspects_.clear();
  checked(timeline_).flush();
  for (std::size_t i = 0; i < 3; ++i)
    statistics_.seconds.at(Statistics::kCopyIn + i) += marks_.at(i + 1)->seconds_since(*marks_.at(i));
  for (const SlotId slot : pass_.checks) program_.arrays[pass_.slots[slot].array].test(slots_[slot].host);
  stopwatch.lap();
  write(tile, context);
  statistics_.seconds[Statistics::kWrite] += stopwatch.lap();
  if (!pass_.steps.empty()) ++statistics_.tiles;
}

void Worker::finish(const PassContext& context) {
  if (!executor_.restart()) return;
  for (std::size_t i = 0; i < pass_.results.size(); ++i) {
    if (!pass_.results[i].accumulates) continue;
    const SlotId slot = pass_.results[i].slot;
    const SlotMemory total = slots_[slot];
    if (is_apart_) stream_->copy_out(total.host, total.device, total.bytes);
    stream_->finish();
    context.sinks[i].front()->write(0, box_of(slot), total.host, box_of(slot));
  }
}

void Worker::read(const PassContext& context) {
  encoded_.clear();
  for (const Op& op : pass_.ops) {
    const auto* load = std::get_if<op::Load>(&op);
    if (load == nullptr) continue;
    const ArrayId array = pass_.slots[load->slot].array;
    const SlotMemory to = slots_[load->slot];
    const trace::Span span([&] { return label("read", load->slot); });
    statistics_.bytes_read[array] += to.bytes;
    const Slot& slot = pass_.slots[load->slot];
    auto upload = slot.encoded_bytes == 0
                      ? std::nullopt
                      : EncodedUpload::read(*context.contents[array], box_of(load->slot), slot, to.host);
    if (upload) {
      encoded_.emplace(load->slot, std::move(*upload));
    } else {
      context.contents[array]->read(box_of(load->slot), to.host, context.reading);
    }
  }
}

// A load is the first thing that happens to its slot, so all of them can go first.
void Worker::copy_in(const PassContext& context) {
  stream_->record(*marks_[0]);
  for (const Op& op : pass_.ops) {
    const auto* load = std::get_if<op::Load>(&op);
    if (load == nullptr || !is_apart_) continue;
    const SlotMemory part = slots_[load->slot];
    const auto found = encoded_.find(load->slot);
    if (found == encoded_.end()) {
      checked(timeline_).span([&] { return label("copy in", load->slot); },
                              [&] { stream_->copy_in(part.device, part.host, part.bytes); });
      continue;
    }
    const EncodedUpload& upload = found->second;
    const auto copying = [&] {
      trace::Label compressed = label("copy in", load->slot);
      compressed.bytes = upload.bytes();
      return compressed;
    };
    checked(timeline_).span(copying, [&] { decoder_->copy_in(*stream_, upload); });
    checked(timeline_).span([&] { return label("decode", load->slot); },
                            [&] { decoder_->decode(*stream_, upload, part.device); });
  }
  stream_->record(*marks_[1]);
  // No step may see what a damaged chunk has left, which it might take for an index.
  if (!encoded_.empty()) marks_[1]->wait();
  for (const auto& [slot, upload] : encoded_)
    upload.check(*context.contents[pass_.slots[slot].array], box_of(slot), context.reading);
}

void Worker::enqueue(const PassContext& context) {
  executor_.run(*stream_, tile_, slots_, context.scalars, [&](StepId step, const std::function<void()>& invoke) {
    suspects_.push_back(step);
    timeline_->span(
        [&] { return trace::Label{program_.steps[step].label, 0, describe_tile(program_, pass_.tiling, tile_)}; },
        invoke);
    // A GPU reports a fault later, and to every stream. With one stream asked for, there is no overlap to lose by
    // waiting.
    if (context.step_by_step) stream_->finish();
    if (context.step_by_step || !is_apart_) suspects_.clear();
  });
  stream_->record(*marks_[2]);
  for (const Result& result : pass_.results) {
    if (!is_apart_ || result.accumulates) continue;
    const SlotMemory part = slots_[result.slot];
    checked(timeline_).span([&] { return label("copy out", result.slot); },
                            [&] { stream_->copy_out(part.host, part.device, part.bytes); });
  }
  for (const SlotId slot : pass_.checks) {
    if (is_apart_) stream_->copy_out(slots_[slot].host, slots_[slot].device, slots_[slot].bytes);
  }
  stream_->record(*marks_[3]);
}

void Worker::write(Index tile, const PassContext& context) {
  for (std::size_t i = 0; i < pass_.results.size(); ++i) {
    const Result& result = pass_.results[i];
    if (result.accumulates) continue;
    const trace::Span span([&] { return label("write", result.slot); });
    const Array& array = program_.arrays[result.array];
    const Box core = array.box_in(regions_[static_cast<std::size_t>(Extent::kCore)]);
    const std::byte* data = slots_[result.slot].host;
    Bytes combined;
    if (result.reduce != nullptr && !result.across_tiles && !result.replaces) {
      combined = Bytes(core.count() * size_of(array.type));
      context.contents[result.array]->read(core, combined.data(), context.reading);
      result.reduce->combine(array.type, combined.data(), core, data, core);
      data = combined.data();
    }
    for (Sink* sink : context.sinks[i]) sink->write(tile, core, data, box_of(result.slot));
  }
}

}  // namespace ferry::detail
