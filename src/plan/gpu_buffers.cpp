#include "plan/gpu_buffers.hpp"

#include <bit>
#include <cmath>

#include "core/checked.hpp"
#include "plan/card_ways.hpp"
#include "plan/footprint.hpp"

namespace ferry::detail {
namespace {

// A copy of this size takes a hundred times as long as it takes to start.
constexpr std::size_t kUsualSlabBytes = std::size_t{16} << 20U;
// The kernels that decode and convert a slab count in 32 bits.
constexpr std::size_t kLargestSlabBytes = std::size_t{256} << 20U;
constexpr std::size_t kSmallestSlabBytes = 256;
// The buffers that stage slabs on the card take at most one of so many parts of it.
constexpr std::size_t kCardOverStaging = 32;

std::size_t elements_of(const Program& program, const Slot& slot) {
  return slot.bytes / size_of(program.arrays[slot.array].type);
}

// A slab whose chunks need more is decoded on the host.
void make_room_to_decode(const Array& array, Slot& slot) {
  const auto width = static_cast<std::size_t>(std::ceil(stored_width(checked(array.stored))));
  const std::size_t bytes = slot.bytes / size_of(array.type) * std::max(size_of(array.type), width);
  slot.encoded_bytes = encoded_room(bytes);
  slot.chunk_bytes = 2 * bytes;
}

std::size_t workspace_of(const Program& program, const Pass& pass) {
  Footprint total;
  for (const Op& op : pass.ops) {
    const auto* invoke = std::get_if<op::Invoke>(&op);
    const auto* call = invoke == nullptr ? nullptr : program.steps[invoke->step].as<LibraryCall>();
    if (call == nullptr) continue;
    const LibraryCall::Workspace& workspace = call->workspace;
    const Region region = pass.tiling.largest_region(invoke->extent);
    Shape factors{static_cast<Index>(workspace.element_bytes)};
    for (const DimId dim : workspace.dims) factors.push_back(region.length(dim, program.dims[dim].size));
    total.add({0, std::clamp(static_cast<std::size_t>(volume(factors)), workspace.least_bytes, workspace.most_bytes)});
  }
  return total.device;
}

bool is_ever_written(const Program& program, ArrayId id) {
  return std::ranges::any_of(program.steps, [&](const Step& step) { return step.writes.contains(id); });
}

/// What crosses one bus for a tile.
class Crossings {
 public:
  Crossings(const Program& program, const Pass& pass) : program_(program), pass_(pass) {}

  void add(std::size_t bytes, bool is_staged) {
    total_.add({static_cast<std::size_t>(round_up(static_cast<Index>(bytes), kMaxElementBytes)), 0});
    widest_ = std::max(widest_, bytes);
    if (is_staged) staged_ = std::max(staged_, bytes);
  }

  // A part of joined files may be as wide as the array's own type, however narrow the others are.
  void add_uploads(bool are_shared) {
    for (const std::vector<SlotId>& group : upload_groups(program_, pass_, are_shared)) {
      const Slot& slot = pass_.slots[group.front()];
      const Array& array = program_.arrays[slot.array];
      const double width = upload_width(program_, pass_, group);
      const auto whole = static_cast<std::size_t>(width);
      const bool is_even = static_cast<double>(whole) == width && std::has_single_bit(whole);
      const bool is_converted =
          array.stored && (array.stored->stored_element_bytes > 0 || array.stored->type != array.type);
      const std::size_t bytes = is_even ? elements_of(program_, slot) * whole : slot.bytes;
      add(std::max(bytes, slot.encoded_bytes), group.size() > 1 || pass_.card_views.contains(slot.array) ||
                                                   whole != size_of(array.type) ||
                                                   (is_converted && slot.encoded_bytes > 0));
      if (is_converted) total_.add({kMaxElementBytes, 0});
      if (array.stored) chunk_ = std::max(chunk_, array.stored->chunk_bytes());
      encoded_ = std::max(encoded_, slot.encoded_bytes);
      decoded_ = std::max(decoded_, slot.chunk_bytes);
    }
  }

  void add_downloads() {
    for (const SlotId slot : pass_.checks) add(pass_.slots[slot].bytes, false);
    for (const Result& result : pass_.results) {
      if (!result.across_tiles && result.storages.empty()) continue;
      const Slot& slot = pass_.slots[result.slot];
      const Array& array = program_.arrays[result.array];
      const std::size_t width = download_width(program_, result);
      const bool is_packed = width != size_of(array.type);
      add((elements_of(program_, slot) * width) + (is_packed ? kMaxElementBytes : 0),
          is_packed || (slot.extent != Extent::kCore && pass_.tiling.has_halo()));
      if (!array.chunk.empty()) chunk_ = std::max(chunk_, array.info().chunk_bytes());
    }
  }

  /// With few tiles under way, a slab has a chunk for each thread that helps. Slabs are powers of two or else hold all,
  /// so that passes can use each other's. A quarter of the cap is left for other uses.
  [[nodiscard]] BusSize bus(int workers, const Machine& machine) const {
    const auto count = static_cast<std::size_t>(std::max(workers, 1));
    const std::size_t helpers =
        std::max<std::size_t>(1, static_cast<std::size_t>(std::max(machine.workers - kGpuEngines, 1)) / count);
    const std::size_t wanted =
        std::bit_ceil(std::clamp(std::min(chunk_, kLargestSlabBytes) * helpers, kUsualSlabBytes, kLargestSlabBytes));
    const std::size_t share =
        std::min(pinned_cap(machine) / (kSlabsOfABus + 1), machine.device_bytes / kCardOverStaging);
    const std::size_t most = std::clamp(std::bit_floor(share / count), kSmallestSlabBytes, wanted);
    const auto all = static_cast<std::size_t>(round_up(static_cast<Index>(total_.host), kSmallestSlabBytes));
    const std::size_t slab = std::clamp(all, kSmallestSlabBytes, most);
    // A slab of whole chunks may be no run of its tile.
    const std::size_t staged = widest_ > slab && chunk_ > 0 ? slab : std::min(staged_, slab);
    // Large slabs take long to pin, and two are enough to overlap.
    const std::size_t slabs = all <= slab ? 1 : slab > kUsualSlabBytes ? 2 : kSlabsOfABus;
    return {slab, slabs, staged, std::min(encoded_, slab), std::min(decoded_, 2 * slab)};
  }

 private:
  const Program& program_;
  const Pass& pass_;
  Footprint total_;
  std::size_t widest_ = 0;
  std::size_t staged_ = 0;
  std::size_t chunk_ = 0;
  std::size_t encoded_ = 0;
  std::size_t decoded_ = 0;
};

}  // namespace

double stored_width(const DatasetInfo& stored) {
  return stored.stored_element_bytes > 0 ? stored.stored_element_bytes : static_cast<double>(size_of(stored.type));
}

std::set<SlotId> slots_seen_by_the_host(const Program& program, const Pass& pass) {
  std::set<SlotId> slots;
  for (const Op& op : pass.ops) {
    const auto* invoke = std::get_if<op::Invoke>(&op);
    if (invoke == nullptr) continue;
    const Step& step = program.steps[invoke->step];
    for (std::size_t i = 0; step.runs_on_host() && i < step.args.size(); ++i) {
      if (step.args[i].array() != nullptr) slots.insert(invoke->args[i]);
    }
  }
  return slots;
}

std::vector<std::vector<SlotId>> upload_groups(const Program& program, const Pass& pass, bool are_shared) {
  std::vector<SlotId> slots;
  for (SlotId id = 0; are_shared && id < pass.slots.size(); ++id) {
    if (pass.slots[id].owner == Slot::Owner::kRank) slots.push_back(id);
  }
  for (const Op& op : pass.ops) {
    if (const auto* load = std::get_if<op::Load>(&op); load != nullptr && !are_shared) slots.push_back(load->slot);
  }
  std::set<std::string_view> accompanied;
  for (const SlotId id : slots) {
    const ArraySpec& spec = program.arrays[pass.slots[id].array].spec;
    if (spec.companion) accompanied.insert(spec.companion->of);
  }
  std::vector<std::vector<SlotId>> groups;
  std::map<std::tuple<std::string_view, std::vector<DimId>, Extent>, std::size_t> numbers;
  for (const SlotId id : slots) {
    const Slot& slot = pass.slots[id];
    const Array& array = program.arrays[slot.array];
    std::size_t number = groups.size();
    if (accompanied.contains(array.spec.name_in_job()) && array.spec.role == Role::kInput && array.stored &&
        !array.view && !pass.left.contains(slot.array) && !is_ever_written(program, slot.array))
      number = numbers.try_emplace({array.spec.name_in_job(), array.dims, slot.extent}, number).first->second;
    (number == groups.size() ? groups.emplace_back() : groups[number]).push_back(id);
  }
  return groups;
}

double upload_width(const Program& program, const Pass& pass, const std::vector<SlotId>& group) {
  const ArrayId id = pass.slots[group.front()].array;
  const Array& array = program.arrays[id];
  const auto own = static_cast<double>(size_of(array.type));
  if (!array.stored || array.view || pass.left.contains(id)) return own;
  return group.size() > 1 ? stored_width(*array.stored) : std::min(own, stored_width(*array.stored));
}

std::size_t download_width(const Program& program, const Result& result) {
  const Array& array = program.arrays[result.array];
  const bool is_only_written = result.reduce == nullptr && result.storages == std::vector{Storage::kOutput};
  return std::min(size_of(array.type), size_of(is_only_written ? array.stored_type() : array.type));
}

std::size_t pinned_cap(const Machine& machine) {
  return std::min(machine.pinned_bytes, buffer_share(machine.host_bytes));
}

BusSize bus_of_workers(const Program& program, const Pass& pass, int workers, const Machine& machine) {
  Crossings crossings(program, pass);
  crossings.add_uploads(false);
  for (const SlotId slot : slots_seen_by_the_host(program, pass)) {
    if (pass.slots[slot].owner != Slot::Owner::kRank) crossings.add(pass.slots[slot].bytes, false);
  }
  crossings.add_downloads();
  return crossings.bus(workers, machine);
}

BusSize bus_of_shared_arrays(const Program& program, const Pass& pass, const Machine& machine) {
  Crossings crossings(program, pass);
  crossings.add_uploads(true);
  return crossings.bus(1, machine);
}

void choose_gpu_buffers(const Program& program, Pass& pass, const Machine& machine) {
  const auto can_decode = [&](const Slot& slot) {
    const auto& stored = program.arrays[slot.array].stored;
    return machine.decodes_on_device && stored && stored->is_lz4;
  };
  const bool runs_once =
      pass.tiling.axes.empty() && std::ranges::count(pass.slots, Slot::Owner::kTile, &Slot::owner) == 0;
  pass.workspace_bytes = workspace_of(program, pass);
  for (SlotId id = 0; id < pass.slots.size(); ++id) {
    Slot& slot = pass.slots[id];
    if (slot.owner == Slot::Owner::kRank && runs_once && can_decode(slot)) {  // Only workers decode.
      slot.owner = Slot::Owner::kWorker;
      pass.ops.insert(pass.ops.begin(), op::Load{id});
    }
  }
  std::vector<Slot*> decoded;
  for (const Op& op : pass.ops) {
    const auto* load = std::get_if<op::Load>(&op);
    if (load != nullptr && can_decode(pass.slots[load->slot])) decoded.push_back(&pass.slots[load->slot]);
  }
  const auto decode = [&](Slot* slot) { make_room_to_decode(program.arrays[slot->array], *slot); };
  const auto leave = [](Slot* slot) { slot->encoded_bytes = slot->chunk_bytes = 0; };
  const auto fits = [&] { return footprint_of(program, pass, 1, machine).fits(machine); };
  std::ranges::for_each(decoded, decode);
  if (!decoded.empty() && !fits()) {
    std::ranges::for_each(decoded, leave);
    for (Slot* slot : decoded) {
      decode(slot);
      if (!fits()) leave(slot);
    }
  }
}

Footprint gpu_extras(const Program& program, const Pass& pass, int workers, const Machine& machine) {
  Footprint total;
  for (const SlotId id : slots_seen_by_the_host(program, pass))
    total.add({pass.slots[id].bytes, 0}, pass.slots[id].owner == Slot::Owner::kRank ? 1 : workers);
  const BusSize bus = bus_of_workers(program, pass, workers, machine);
  const BusSize shared = bus_of_shared_arrays(program, pass, machine);
  total.add(
      {std::max(static_cast<std::size_t>(workers) * bus.pinned_bytes(), shared.pinned_bytes()), shared.device_bytes()});
  total.add({0, bus.device_bytes() + pass.workspace_bytes}, workers);
  total.add({0, bytes_of_card_work(program, pass, workers)});
  return total;
}

std::size_t pinned_bytes(const Pass& pass) {
  if (pass.on_host) return 0;
  return std::max(static_cast<std::size_t>(pass.workers) * pass.bus.pinned_bytes(), pass.shared_bus.pinned_bytes());
}

}  // namespace ferry::detail
