#include "plan/gpu_buffers.hpp"

#include "core/checked.hpp"
#include "plan/footprint.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kSlabBytes = std::size_t{16} << 20U;

std::size_t slab_bytes(const Array& array) {
  return static_cast<std::size_t>(volume(upload_slabs(array).cell_shape())) * size_of(array.type);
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

// A tile whose chunks need more is decoded on the host. LZ4 may grow data a little, and each block has a record.
void make_room_to_decode(const Array& array, Slot& slot) {
  const std::size_t bytes =
      slot.bytes / size_of(array.type) * std::max(size_of(array.type), size_of(checked(array.stored).type));
  if (bytes >= std::size_t{1} << 30U) return;  // The kernels' offsets have 32 bits.
  slot.encoded_bytes = bytes + (bytes / 16) + 4096;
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

void add_passes(std::vector<Stage>& stages, std::vector<Pass*>& passes) {
  for (Stage& stage : stages) {
    if (auto* pass = std::get_if<Pass>(&stage)) {
      passes.push_back(pass);
    } else if (Loop& loop = std::get<Loop>(stage); !loop.residence) {  // Resident passes have their buffers together.
      add_passes(loop.body, passes);
    }
  }
}

}  // namespace

Grid upload_slabs(const Array& array) {
  return Grid::of_slabs(array.shape, static_cast<Index>(kSlabBytes / size_of(array.type)),
                        array.stored ? array.stored->chunk : Shape{});
}

void choose_gpu_buffers(const Program& program, Pass& pass, const Machine& machine) {
  const auto can_decode = [&](const Slot& slot) {
    const auto& stored = program.arrays[slot.array].stored;
    return machine.decodes_on_device && stored && stored->is_lz4;
  };
  const bool runs_once =
      pass.tiling.axes.empty() && std::ranges::count(pass.slots, Slot::Owner::kTile, &Slot::owner) == 0;
  pass.workspace_bytes = workspace_of(program, pass);
  const std::set<SlotId> seen_by_the_host = slots_seen_by_the_host(program, pass);
  for (SlotId id = 0; id < pass.slots.size(); ++id) {
    Slot& slot = pass.slots[id];
    if (slot.owner == Slot::Owner::kRank && runs_once && can_decode(slot)) {  // Only workers decode.
      slot.owner = Slot::Owner::kWorker;
      pass.ops.insert(pass.ops.begin(), op::Load{id});
    }
    if (slot.owner == Slot::Owner::kRank &&
        slot.bytes > kWorkersToFeedAGpu * std::max(kSlabBytes, slab_bytes(program.arrays[slot.array])) &&
        !seen_by_the_host.contains(id)) {
      slot.staged = false;
      if (footprint_of(program, pass, 1, machine).device > machine.device_bytes) slot.staged = true;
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
  for (const Slot& slot : pass.slots)
    pass.pinned_block_bytes += slot.owner == Slot::Owner::kRank ? 0 : slot.pinned_bytes();
}

Footprint gpu_extras(const Program& program, const Pass& pass, int workers) {
  Footprint total;
  std::size_t slab = 0;
  std::size_t encoded = 0;
  std::size_t chunks = 0;
  for (const Slot& slot : pass.slots) {
    if (slot.owner == Slot::Owner::kRank && !slot.staged) slab = std::max(slab, slab_bytes(program.arrays[slot.array]));
    if (slot.encoded_bytes > slot.bytes) total.add({slot.encoded_bytes - slot.bytes, 0}, workers);
    encoded = std::max(encoded, slot.encoded_bytes);
    chunks = std::max(chunks, slot.chunk_bytes);
  }
  total.add({slab, slab}, kWorkersToFeedAGpu);
  total.add({0, encoded + chunks + pass.workspace_bytes}, workers);
  return total;
}

std::size_t pinned_bytes(const Pass& pass, int workers) {
  Footprint total;
  total.add({pass.pinned_block_bytes, 0}, workers);
  for (const Slot& slot : pass.slots) total.add({slot.owner == Slot::Owner::kRank ? slot.pinned_bytes() : 0, 0});
  return total.host;
}

void even_out_pinned_blocks(Plan& plan) {
  std::vector<Pass*> passes;
  add_passes(plan.stages, passes);
  std::set<std::size_t> sizes;
  std::size_t peak = 0;
  for (const Pass* pass : passes) {
    sizes.insert(pass->pinned_block_bytes);
    peak = std::max(peak, pinned_bytes(*pass, pass->workers));
  }
  for (Pass* pass : passes) {
    const auto workers = static_cast<std::size_t>(pass->workers);
    const std::size_t used = pass->memory.host + pass->held_bytes;
    const std::size_t room = std::min(peak - pinned_bytes(*pass, pass->workers),
                                      plan.machine.host_bytes - std::min(used, plan.machine.host_bytes));
    if (workers == 0 || pass->pinned_block_bytes == 0) continue;
    const std::size_t size = *std::prev(sizes.upper_bound(pass->pinned_block_bytes + (room / workers)));
    pass->memory.host += workers * (size - pass->pinned_block_bytes);
    pass->pinned_block_bytes = size;
  }
}

}  // namespace ferry::detail
