// The bus, from the device to the host.
#include <cstring>

#include "bus/bus.hpp"
#include "io/slabs.hpp"

namespace ferry::detail {
namespace {

// Its word follows the elements in a slab.
std::size_t room_for_doubt(const Conversion& conversion) { return conversion.steps.empty() ? 0 : kMaxElementBytes; }

Index elements_of_slab(const BusSize& size, const Conversion& conversion) {
  return static_cast<Index>((size.slab_bytes - room_for_doubt(conversion)) / size_of(conversion.type()));
}

}  // namespace

void Bus::download(const std::byte* from, const Box& from_box, const Box& box, DType type, const Shape& unit,
                   const Take& take, const Labeller& label) {
  if (!device_.shares_host_memory()) return download(from, from_box, box, Conversion{type}, unit, take, {}, label);
  stream_->finish();
  take(box, from, from_box);
}

void Bus::download(const std::byte* from, const Box& from_box, const Box& box, DType type, std::byte* to,
                   const Box& to_box) {
  const auto take = [=](const Box& part, const std::byte* data, const Box& data_box) {
    if (!part.empty()) copy_runs(to, data, Runs(part, to_box, data_box, size_of(type)));
  };
  // This is no stage of a tile, so the trace's counts of those leave it out.
  download(from, from_box, box, type, {}, take,
           [](std::string_view /*stage*/, std::size_t /*bytes*/) { return trace::Label{"fetch for the host"}; });
}

void Bus::download(const std::byte* from, const Box& from_box, const Box& box, const Conversion& conversion,
                   const Shape& unit, const Take& take, const Take& take_doubted, const Labeller& label) {
  if (box.empty()) {  // A reduction counts its tiles.
    const std::byte* const nothing = ring_.room(0);
    return ring_.transfer(*stream_, seconds_.copying_out, [] {}, [=] { take(box, nothing, box); });
  }
  const DType type = conversion.from;
  for_each_slab(box, elements_of_slab(size_, conversion), chunks_of(unit), [&](const Box& part) {
    fetch(from, from_box, part, conversion, label, [=, this](const std::byte* data, bool is_doubted) {
      if (!is_doubted) return take(part, data, part);
      host_downloads_.emplace_back([=, this] { download(from, from_box, part, type, unit, take_doubted); });
    });
  });
}

void Bus::fetch(const std::byte* from, const Box& from_box, const Box& part, const Conversion& conversion,
                const Labeller& label, const std::function<void(const std::byte*, bool)>& done) {
  struct Assembly {
    Bytes whole;
    std::size_t count = 0;
    bool is_doubted = false;
  };
  const auto assembly = std::make_shared<Assembly>();
  const std::size_t width = size_of(conversion.type());
  const bool is_converted = !conversion.steps.empty();
  for_each_slab(part, elements_of_slab(size_, conversion), chunks_of({}), [&](const Box& slab) {
    const std::size_t bytes = slab.count() * width;
    std::byte* const pinned = ring_.room(bytes + room_for_doubt(conversion));
    const auto enqueue = [&] {
      const Runs runs(slab, slab, from_box, is_converted ? 1 : width);
      const bool is_staged = is_converted || !runs.loops.empty();
      if (is_converted) {
        std::byte* const doubt = doubts() + sizeof(Doubt);
        stream_->fill(doubt, 1, {}, sizeof(Doubt));
        timeline_.span([&] { return labelled(label, "convert", bytes); },
                       [&] { converter().convert(*stream_, conversion, staging(bytes), from, runs, doubt); });
        stream_->copy_out(pinned + bytes, doubt, sizeof(Doubt));
      } else if (is_staged) {
        stream_->copy(staging(bytes), from, runs);
      }
      timeline_.span([&] { return labelled(label, "copy out", bytes); },
                     [&] { stream_->copy_out(pinned, is_staged ? staging_.get() : from + runs.from, bytes); });
    };
    ring_.transfer(*stream_, seconds_.copying_out, enqueue, [=] {
      Doubt doubt = 0;
      if (is_converted) std::memcpy(&doubt, pinned + bytes, sizeof doubt);
      if (slab == part) return done(pinned, doubt != 0);
      if (assembly->count == 0) assembly->whole = Bytes(part.count() * width);
      copy_overlap(assembly->whole.data(), part, pinned, slab, width);
      assembly->is_doubted = assembly->is_doubted || doubt != 0;
      assembly->count += slab.count();
      if (assembly->count == part.count()) done(assembly->whole.data(), assembly->is_doubted);
    });
  });
}

}  // namespace ferry::detail
