#include "run/memory_outputs.hpp"

#include "cluster/host.hpp"
#include "run/encoded_outputs.hpp"
#include "system/page_advice.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kSurelyFreeBytes = std::size_t{32} << 20U;

std::shared_ptr<const Bytes> room_for(const Array& array) {
  if (array.bytes() > kSurelyFreeBytes && array.bytes() > available_memory()) {
    refuse(array.spec.name.place, "'{}' has {}, and {} of memory is free; save it to a file, or take a part",
           array.shown_name(), format_bytes(array.bytes()), format_bytes(available_memory()));
  }
  auto data = std::make_shared<const Bytes>(array.bytes() / size_of(array.type) * size_of(array.stored_type()));
  prefer_huge_pages(data->span());
  return data;
}

}  // namespace

MemoryOutputs::MemoryOutputs(const Program& program, const World& world) : program_(program), world_(world) {
  world.agree([&] {
    for (ArrayId id = 0; id < program.arrays.size(); ++id) {
      const Array& array = program.arrays[id];
      if (array.spec.role != Role::kOutput) continue;
      Output& output = outputs_.emplace_back();
      output.id = id;
      output.info = array.stored_info();
      if (array.spec.is_output_in_memory()) output.data = room_for(array);
    }
  });
}

std::map<ArrayId, Sink*> MemoryOutputs::sinks(std::map<ArrayId, Sink*> files) {
  for (Output& output : outputs_) files.emplace(output.id, &output);
  return files;
}

void MemoryOutputs::Output::write(Index /*tile*/, const Box& core, const std::byte* from, const Box& from_box) {
  if (!data) return;
  copy_runs(data->data(), from, Runs(core, Box::whole(info.shape), from_box, size_of(info.type)));
  const std::lock_guard lock(mutex);
  written.push_back(core);
}

void MemoryOutputs::finish(std::map<std::string, OutputPlace>& places) {
  for (Output& output : outputs_) {
    if (!output.data) continue;
    if (world_.size() > 1) share(output);
    const Array& array = program_.arrays[output.id];
    OutputPlace& place = places[array.name()] = {.info = output.info, .data = output.data};
    if (array.packed_type) unpack_in_memory(array, place);
  }
}

// Each rank in turn sends its tiles, so that none holds more than one tile beside the array.
void MemoryOutputs::share(Output& output) const {
  const Box whole = Box::whole(output.info.shape);
  const std::size_t width = size_of(output.info.type);
  for (int rank = 0; rank < world_.size(); ++rank) {
    const bool is_mine = rank == world_.rank();
    std::size_t count = output.written.size();
    world_.broadcast(std::as_writable_bytes(std::span(&count, 1)), rank);
    for (std::size_t i = 0; i < count; ++i) {
      Box box = is_mine ? output.written[i] : whole;
      for (Shape* numbers : {&box.start, &box.size})
        world_.broadcast(std::as_writable_bytes(std::span(*numbers)), rank);
      const Bytes tile(box.count() * width);
      if (is_mine) copy_overlap(tile.data(), box, output.data->data(), whole, width);
      world_.broadcast(tile.span(), rank);
      count_access(world_.rank(), rank, tile.size());
      if (!is_mine) copy_overlap(output.data->data(), whole, tile.data(), box, width);
    }
  }
}

}  // namespace ferry::detail
