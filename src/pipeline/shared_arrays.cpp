#include "pipeline/shared_arrays.hpp"

#include <atomic>
#include "plan/gpu_buffers.hpp"
#include "system/stopwatch.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {

SharedArrays::SharedArrays(const Program& program, const Pass& pass, Device& device)
    : program_(program), pass_(pass), device_(device), copied_(device.make_event()), stream_(device.make_stream()) {
  for (SlotId id = 0; id < pass.slots.size(); ++id) {
    const Slot& slot = pass.slots[id];
    if (slot.owner != Slot::Owner::kRank) continue;
    held_[id].device = device.allocate(slot.bytes);
    if (slot.staged && !device.shares_host_memory()) held_[id].pinned = device.allocate_host(slot.bytes);
  }
}

void SharedArrays::load(const std::vector<SourcePtr>& contents, const ReadContext& reading, Statistics& statistics) {
  const trace::Span span([&] { return trace::Label{"read shared arrays"}; });
  is_copying_ = false;
  for (auto& [id, held] : held_) {
    const Slot& slot = pass_.slots[id];
    const Array& array = program_.arrays[slot.array];
    const SourcePtr& source = contents[slot.array];
    if (std::exchange(held.version, source).lock() == source) continue;
    const Stopwatch stopwatch;
    if (slot.staged) {
      source->read(Box::whole(array.shape), (held.pinned ? held.pinned : held.device).get(), reading);
    } else {
      load_in_slabs(array, *source, held.device.get(), reading);
    }
    statistics.seconds[Statistics::kRead] += stopwatch.seconds();
    statistics.bytes_read[slot.array] += slot.bytes;
    if (!held.pinned) continue;
    stream_->copy_in(held.device.get(), held.pinned.get(), slot.bytes);
    is_copying_ = true;
  }
  if (is_copying_) stream_->record(*copied_);
}

void SharedArrays::precede(Stream& stream) const {
  if (is_copying_) stream.wait_for(*copied_);
}

void SharedArrays::load_in_slabs(const Array& array, const Source& source, std::byte* to, const ReadContext& reading) {
  const Grid slabs = upload_slabs(array);
  const std::size_t element_bytes = size_of(array.type);
  const std::size_t slab_bytes = static_cast<std::size_t>(volume(slabs.cell_shape())) * element_bytes;
  std::atomic<Index> next = 0;
  reading.thread_pool.for_each(kWorkersToFeedAGpu, [&](std::size_t /*thread*/) {
    const Buffer pinned = device_.allocate_host(slab_bytes);
    Buffer dense;  // For a slab of chunks that is not one run of the array.
    const std::unique_ptr<Stream> stream = device_.make_stream();
    for (Index number = next++; number < slabs.count(); number = next++) {
      const Box slab = slabs.clipped_cell(number);
      const Runs runs(slab, Box::whole(array.shape), slab, element_bytes);
      if (!runs.loops.empty() && !dense) dense = device_.allocate(slab_bytes);
      source.read(slab, pinned.get(), reading);
      stream->copy_in(runs.loops.empty() ? to + runs.to : dense.get(), pinned.get(), slab.count() * element_bytes);
      if (!runs.loops.empty()) stream->copy(to, dense.get(), runs);
      stream->finish();
    }
  });
}

}  // namespace ferry::detail
