#include "pipeline/resident_arrays.hpp"

#include "system/traffic_meter.hpp"

namespace ferry::detail {

ResidentArrays::ResidentArrays(const Program& program, const Residence& residence, Device& device, const World& world)
    : program_(program),
      residence_(residence),
      device_(device),
      world_(world),
      tiles_(share_of(world.rank(), world.size(), residence.tiling.count())),
      packed_(device.make_event()),
      refreshed_(device.make_event()),
      stream_(device.make_stream()) {
  for (const Slot& slot : residence.enter.slots) {
    Held& held = held_[slot.array];
    held.stride = static_cast<std::size_t>(round_up(static_cast<Index>(slot.bytes), 256));
    held.memory = device.allocate(held.stride * static_cast<std::size_t>(tiles_.size()));
  }
  for (const ArrayId id : residence.with_halos) {
    Held& held = held_.at(id);
    plan_moves(program.arrays[id], residence.tiling, held);
    for (HaloBuffer* buffer : {&held.out, &held.in}) {
      if (buffer->bytes == 0) continue;
      buffer->device = device.allocate(buffer->bytes);
      if (!device.shares_host_memory()) buffer->host = device.allocate_host(buffer->bytes);
    }
  }
}

std::byte* ResidentArrays::data(ArrayId array, Index tile) const {
  const Held& held = held_.at(array);
  return held.memory.get() + (static_cast<std::size_t>(tile - tiles_.first) * held.stride);
}

class ResidentArrays::Reader final : public Source {
 public:
  Reader(const ResidentArrays& resident, ArrayId id)
      : Source(resident.program_.arrays[id].info()), resident_(resident), id_(id) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    const Array& array = resident_.program_.arrays[id_];
    const Tiling& tiling = resident_.residence_.tiling;
    const std::size_t bytes = box.count() * size_of(array.type);
    const Buffer gathered = resident_.device_.allocate(bytes);
    const Buffer staged = resident_.device_.allocate_host(bytes);
    const std::unique_ptr<Stream> stream = resident_.device_.make_stream();
    resident_.precede(*stream);
    for (const Index tile : tiling.tiles_holding(array, box)) {
      if (tile >= resident_.tiles_.last) continue;
      const Box part = intersect(box, array.box_in(tiling.region(tile, Extent::kCore)));
      stream->copy(gathered.get(), resident_.data(id_, tile),
                   Runs(part, box, array.box_in(tiling.region(tile, Extent::kWithHalo)), size_of(array.type)));
    }
    stream->copy_out(staged.get(), gathered.get(), bytes);
    stream->finish();
    std::copy_n(staged.get(), bytes, to);
  }

 private:
  const ResidentArrays& resident_;
  ArrayId id_;
};

Shape ResidentArrays::reach() const {
  const Tiling& tiling = residence_.tiling;
  Shape lengths = program_.everything().size;
  Index row = tiling.count();  // The tiles that share an index along the axes so far.
  for (const Tiling::Axis& axis : tiling.axes) {
    row /= ceil_div(tiling.sizes.at(axis.dim), axis.length);
    lengths[axis.dim] = std::min(lengths[axis.dim], std::max<Index>(1, tiles_.size() / row) * axis.length);
  }
  return lengths;
}

std::vector<SourcePtr> ResidentArrays::over(std::vector<SourcePtr> contents) const {
  for (const auto& entry : held_) contents[entry.first] = std::make_shared<Reader>(*this, entry.first);
  return contents;
}

void ResidentArrays::plan_moves(const Array& array, const Tiling& tiling, Held& held) const {
  const auto wide = [&](Index tile) { return array.box_in(tiling.region(tile, Extent::kWithHalo)); };
  const auto offset = [&](Index tile) { return static_cast<std::size_t>(tile - tiles_.first) * held.stride; };
  const auto owner = [&](Index tile) { return owner_of(tile, world_.size(), tiling.count()); };
  // By the other rank, then by receiving and sending tile, so that both ranks pack in one order. If a tile's halo
  // reaches another's core, the reverse is true too.
  std::set<std::tuple<int, Index, Index>> links;
  for (Index mine = tiles_.first; mine < tiles_.last; ++mine) {
    for (const Index other : tiling.tiles_holding(array, wide(mine))) {
      if (other != mine) links.insert({{owner(other), mine, other}, {owner(other), other, mine}});
    }
  }
  const std::size_t element_bytes = size_of(array.type);
  for (const auto& [rank, to, from] : links) {
    const Box halo = intersect(wide(to), array.box_in(tiling.region(from, Extent::kCore)));
    if (rank == world_.rank()) {
      held.local.push_back({offset(to), offset(from), Runs(halo, wide(to), wide(from), element_bytes)});
      continue;
    }
    const bool incoming = owner(from) == rank;
    if (!incoming) held.edges.insert(from);
    HaloBuffer& buffer = incoming ? held.in : held.out;
    buffer.moves.push_back(incoming ? Move{offset(to), buffer.bytes, Runs(halo, wide(to), halo, element_bytes)}
                                    : Move{buffer.bytes, offset(from), Runs(halo, halo, wide(from), element_bytes)});
    buffer.spans.try_emplace(rank, buffer.bytes, 0).first->second.second += halo.count() * element_bytes;
    buffer.bytes += halo.count() * element_bytes;
  }
}

void ResidentArrays::HaloBuffer::list_messages(std::vector<World::Message>& messages) const {
  for (const auto& [rank, span] : spans)
    messages.push_back({rank, {(host ? host : device).get() + span.first, span.second}});
}

std::set<Index> ResidentArrays::edges(const std::set<ArrayId>& arrays) const {
  std::set<Index> all;
  for (const ArrayId id : arrays) all.insert(held_.at(id).edges.begin(), held_.at(id).edges.end());
  return all;
}

void ResidentArrays::list_messages(const std::set<ArrayId>& arrays, Exchange::Messages& sends,
                                   Exchange::Messages& receives) const {
  for (const ArrayId id : arrays) {
    held_.at(id).out.list_messages(sends);
    held_.at(id).in.list_messages(receives);
  }
}

// The wait also covers the last unpacking, so the buffers for what comes in are then free.
void ResidentArrays::pack_halos(const std::set<ArrayId>& arrays) {
  for (const ArrayId id : arrays) {
    const Held& held = held_.at(id);
    for (const Move& move : held.out.moves)
      stream_->copy(held.out.device.get() + move.to, held.memory.get() + move.from, move.runs);
    if (held.out.host) stream_->copy_out(held.out.host.get(), held.out.device.get(), held.out.bytes);
    count_traffic(&Traffic::between_ranks, held.out.bytes);
  }
  stream_->record(*packed_);
  packed_->wait();
}

void ResidentArrays::copy_own_halos(const std::set<ArrayId>& arrays) {
  for (const ArrayId id : arrays) {
    const Held& held = held_.at(id);
    for (const Move& move : held.local)
      stream_->copy(held.memory.get() + move.to, held.memory.get() + move.from, move.runs);
  }
  if (arrays.empty()) return;
  stream_->record(*refreshed_);
  has_refreshed_ = true;
}

void ResidentArrays::unpack_halos(const std::set<ArrayId>& arrays) {
  for (const ArrayId id : arrays) {
    const Held& held = held_.at(id);
    if (held.in.host) stream_->copy_in(held.in.device.get(), held.in.host.get(), held.in.bytes);
    for (const Move& move : held.in.moves)
      stream_->copy(held.memory.get() + move.to, held.in.device.get() + move.from, move.runs);
  }
  if (!arrays.empty()) stream_->record(*refreshed_);
}

void ResidentArrays::precede(Stream& stream) const {
  if (has_refreshed_) stream.wait_for(*refreshed_);
}

}  // namespace ferry::detail
