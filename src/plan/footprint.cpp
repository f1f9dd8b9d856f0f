#include "plan/footprint.hpp"

#include <bit>
#include "core/checked.hpp"
#include "plan/gpu_buffers.hpp"

namespace ferry::detail {
namespace {

using Owner = Slot::Owner;

// The inputs' datasets that the pass may read, with the slots that they go to.
std::vector<std::pair<const Array*, const Slot*>> stored_reads(const Program& program, const Pass& pass) {
  std::vector<std::pair<const Array*, const Slot*>> reads;
  const auto add = [&](const Slot& slot) {
    if (program.arrays[slot.array].stored && !pass.left.contains(slot.array))
      reads.emplace_back(&program.arrays[slot.array], &slot);
  };
  for (const Slot& slot : pass.slots) {
    if (slot.owner == Owner::kRank) add(slot);
  }
  for (const Op& op : pass.ops) {
    if (const auto* load = std::get_if<op::Load>(&op)) add(pass.slots[load->slot]);
  }
  return reads;
}

// A chunk can only be decoded or encoded whole. One that would take most of the memory is held on top of it.
bool is_oversized(std::size_t chunk_bytes, const Machine& machine) {
  return chunk_bytes > machine.nominal.budget.chunk_bytes();
}

std::size_t chunk_work(std::size_t chunk_bytes, const Machine& machine) {
  return is_oversized(chunk_bytes, machine) ? 0 : 3 * chunk_bytes;  // As stored, between two filters, and decoded.
}

// What a worker holds for a moment while it reads or writes. A sink gets at most `part_bytes` at a time, or a chunk.
std::size_t transient_bytes(const Program& program, const Pass& pass, const Machine& machine, std::size_t part_bytes) {
  std::size_t bytes = 0;
  for (const auto& [array, slot] : stored_reads(program, pass)) {
    const DatasetInfo& stored = checked(array->stored);
    const std::size_t unconverted = slot->bytes / size_of(array->type) * size_of(stored.type);
    const std::size_t conversion =
        stored.type == array->type ? 0 : std::min(unconverted, std::max(kConversionBytes, stored.chunk_bytes()));
    bytes = std::max(bytes, chunk_work(stored.chunk_bytes(), machine) + conversion);
  }
  for (const Result& result : pass.results) {
    const bool is_copied = result.reduce || pass.tiling.has_halo() || result.storages.size() != 1 ||
                           result.storages[0] != Storage::kOutput;
    const Array& array = program.arrays[result.array];
    const std::size_t chunk_bytes = array.chunk.empty() ? 0 : array.info().chunk_bytes();
    const std::size_t whole = pass.slots[result.slot].bytes;
    const std::size_t copy =
        result.across_tiles ? whole + (whole > part_bytes ? whole : 0) : std::min(whole, part_bytes);
    bytes = std::max(bytes, (is_copied ? copy : 0) + chunk_work(chunk_bytes, machine));
  }
  return bytes;
}

}  // namespace

// Enough to keep each chunk from the first tile that needs it to the last: the slowest axis that cuts the array comes
// back to a layer of chunks only from the layers next to it.
std::size_t chunk_cache_wanted(const Program& program, const Pass& pass) {
  std::size_t wanted = 0;
  const Region wide = pass.tiling.largest_region(Extent::kWithHalo);
  for (const auto& [array, slot] : stored_reads(program, pass)) {
    const Shape& chunk = checked(array->stored).chunk;
    if (chunk.empty() || slot->owner == Owner::kRank) continue;
    bool is_shared = array->stored->is_ragged || pass.tiling.axes_of(*array) < pass.tiling.axes.size();
    Shape layer = array->shape;
    for (std::size_t i = 0; i < layer.size(); ++i) {
      const DimId dim = array->dims[i];
      const Index length = wide.length(dim, array->shape[i]);
      layer[i] = round_up(layer[i], chunk[i]);
      if (length == array->shape[i] && !pass.tiling.has_halo()) continue;
      is_shared = is_shared || pass.tiling.has_halo() || length % chunk[i] != 0;
      if (!pass.tiling.axes.empty() && pass.tiling.moves(dim, pass.tiling.axes[0])) {
        layer[i] = std::min(
            layer[i], round_up(length * (pass.tiling.axes.size() == 1 ? pass.workers : 1), chunk[i]) + (2 * chunk[i]));
      }
    }
    if (is_shared)
      wanted += static_cast<std::size_t>(std::min(volume(layer) / volume(chunk), Index{1} << 24U) + 1) *
                checked(array->stored).chunk_bytes();
  }
  return wanted;
}

void Footprint::add(const Footprint& other, Index times) {
  const auto sum = [&](std::size_t a, std::size_t b) {
    return static_cast<std::size_t>(std::min(a + (Integer{b} * times), Integer{1} << 62U));
  };
  host = sum(host, other.host);
  device = sum(device, other.device);
}

std::size_t working_set(const Pass& pass) {
  Footprint total;
  for (const Slot& slot : pass.slots) {
    if (slot.owner != Owner::kRank) total.add({slot.bytes, 0});
  }
  return total.host;
}

Footprint footprint_of(const Program& program, const Pass& pass, int workers, const Machine& machine) {
  Footprint total;
  const bool has_bus = machine.is_gpu && !pass.on_host;
  for (const Slot& slot : pass.slots) {
    const std::size_t own = slot.owner == Owner::kTile || slot.within ? 0 : slot.bytes;
    total.add(has_bus ? Footprint{0, own} : Footprint{own, 0}, slot.owner == Owner::kRank ? 1 : workers);
  }
  const std::size_t part_bytes = has_bus ? bus_of_workers(program, pass, workers, machine).slab_bytes : SIZE_MAX;
  total.add({transient_bytes(program, pass, machine, part_bytes), 0}, workers);
  if (has_bus) total.add(gpu_extras(program, pass, workers, machine));
  for (const Result& result : pass.results) {
    if (!result.across_tiles) continue;
    // Sums in a fixed order wait for their neighbours: one for each level of the tree, and one for each worker.
    const Array& array = program.arrays[result.array];
    const auto levels = static_cast<Index>(std::bit_width(static_cast<std::size_t>(pass.tiling.count())));
    total.add({array.bytes(), 0}, 2 + (result.reduce->needs_fixed_order(array.type) ? levels + workers : 0));
  }
  return total;
}

void size_pass(const Program& program, Pass& pass, const Machine& machine) {
  pass.workers = static_cast<int>(std::min<Index>(machine.workers, ceil_div(pass.tiling.count(), machine.ranks)));
  if (machine.is_gpu && !pass.on_host) choose_gpu_buffers(program, pass, machine);
  while (pass.workers > 1 && !footprint_of(program, pass, pass.workers, machine).fits(machine)) --pass.workers;
  const int workers = pass.workers;
  pass.memory = footprint_of(program, pass, workers, machine);
  const std::size_t spare = machine.host_bytes - std::min(machine.host_bytes, pass.memory.host);
  const std::size_t wanted = chunk_cache_wanted(program, pass);
  pass.chunk_cache_bytes = std::min(wanted, chunk_cache_share(spare));
  pass.memory.host += pass.chunk_cache_bytes;
  for (const auto& [array, slot] : stored_reads(program, pass)) {
    const std::size_t bytes = checked(array->stored).chunk_bytes();
    if (is_oversized(bytes, machine) && slot->owner != Owner::kRank && pass.chunk_cache_bytes < wanted)
      pass.extra_chunk_bytes += bytes;
  }
  if (pass.extra_chunk_bytes > 0) pass.workers = 1;  // Or each would want another chunk.
  if (!machine.is_gpu || pass.on_host) return;
  pass.bus = bus_of_workers(program, pass, workers, machine);
  pass.shared_bus = bus_of_shared_arrays(program, pass, machine);
}

}  // namespace ferry::detail
