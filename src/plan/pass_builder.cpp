#include "plan/pass_builder.hpp"

#include <unordered_map>

#include "core/grid.hpp"
#include "plan/buffer_reuse.hpp"

namespace ferry::detail {
namespace {

using Owner = Slot::Owner;

constexpr SlotId kNoSlot = SIZE_MAX;

SlotId add_slot(const Program& program, Pass& pass, ArrayId id, Extent extent, Owner owner, bool staged) {
  pass.slots.push_back({id, extent, owner, staged, program.arrays[id].bytes_in(pass.tiling.largest_region(extent))});
  return pass.slots.size() - 1;
}

std::vector<Storage> storages_for(const Group& group, ArrayId id) {
  std::vector<Storage> storages;
  if (group.final.contains(id)) storages.push_back(Storage::kOutput);
  if (group.read_later.contains(id)) storages.push_back(Storage::kMemory);
  return storages;
}

// Steps run on the tile with its halo, which goes stale from the outside in. It is wide enough that the core never
// does. From the first step that needs the core alone, such as one with `reduce`, they run on copies of the core.
class PassBuilder {
 public:
  PassBuilder(const Program& program, const Group& group, const Tiling& tiling, const Machine& machine,
              const ResidentSet& kept, std::size_t spare_bytes)
      : program_(program),
        group_(group),
        kept_(kept),
        core_(tiling.largest_region(Extent::kCore)),
        with_halo_(tiling.largest_region(Extent::kWithHalo)),
        room_to_share_(machine.nominal.budget.shared_bytes()),
        spare_bytes_(spare_bytes),
        ranks_(machine.ranks) {
    pass_.steps = group.steps;
    pass_.why_it_ends = group.why_it_ends;
    pass_.tiling = tiling;
    pass_.fixed_order = has_fixed_order(program, group.steps);
    pass_.has_fixed_tiles = pass_.fixed_order || rounds_by_shape(program, group.steps);
    std::size_t count = 0;
    for (const StepId id : group.steps) count += program.steps[id].tiled.size();
    uses_.reserve(count);
    pass_.slots.reserve(count);
    pass_.ops.reserve(count + group.steps.size());
    for (const StepId id : group.steps) {
      const Step& step = program.steps[id];
      for (const ArrayId array : step.tiled) {
        Use& use = uses_[array];
        ++use.left;
        // A total that a later step sees is complete in each tile, and from then on is like any other array.
        const bool is_written = use.is_reduced || (step.writes.contains(array) && !step.reduce.contains(array));
        if (is_written && !std::exchange(use.is_written, true)) written_.push_back(array);
        use.is_reduced = step.reduce.contains(array);
      }
      for (const auto* arrays : {&step.tiled, &step.gathered}) {
        for (const ArrayId array : *arrays) {
          if (const auto left = group.left.find(array); left != group.left.end()) pass_.left.insert(*left);
        }
      }
    }
    std::ranges::sort(written_);
  }

  Pass write() {
    for (const StepId id : group_.steps) add_step(id);
    if (!kept_.arrays.empty()) note_stale_halos();
    for (const ArrayId id : written_) finish(id);
    for (const Result& result : pass_.results) pass_.slots[result.slot].staged = true;
    return std::move(pass_);
  }

 private:
  /// What the pass does with one array.
  struct Use {
    int left = 0;  ///< The steps that have yet to see a tile of it.
    bool is_written = false;
    bool is_reduced = false;  ///< Whether the last of all those steps reduces into it.
    bool is_stale = false;    ///< Whether its halo is.
    SlotId current = kNoSlot;
    SlotId shared = kNoSlot;
    SlotId resident = kNoSlot;
  };

  SlotId add(ArrayId id, Extent extent, Owner owner = Owner::kWorker, bool staged = false) {
    const Array& array = program_.arrays[id];
    const std::size_t bytes =
        extent == Extent::kWhole ? array.bytes() : array.bytes_in(extent == Extent::kCore ? core_ : with_halo_);
    pass_.slots.push_back({id, extent, owner, staged, bytes});
    return pass_.slots.size() - 1;
  }

  SlotId copy_of(SlotId from, Extent extent, bool view = false) {
    const SlotId to = add(pass_.slots[from].array, extent);
    pass_.ops.emplace_back(op::Copy{to, from, view});
    if (view) views_.insert(to);
    return to;
  }

  SlotId shared(ArrayId id) {
    SlotId& slot = uses_[id].shared;
    if (slot == kNoSlot) slot = add(id, Extent::kWhole, Owner::kRank, true);
    return slot;
  }

  // Every rank reads all of a shared array, so a large one must be less than what its tiles would read.
  bool take_room_for(const Array& array) {
    const auto take = [&](std::size_t& room) { return array.bytes() <= room && (room -= array.bytes(), true); };
    const Shape streamed{static_cast<Index>(array.box_in(pass_.tiling.largest_region(extent_)).count()),
                         ceil_div(pass_.tiling.count(), ranks_)};
    return take(room_to_share_) || (volume(streamed) > volume(array.shape) && take(spare_bytes_));
  }

  SlotId first_contents(ArrayId id, bool is_covered) {
    const Array& array = program_.arrays[id];
    const std::size_t axes = pass_.tiling.axes_of(array);
    if (kept_.arrays.contains(id)) return uses_[id].resident = add(id, Extent::kWithHalo, Owner::kTile);
    if (is_covered) return add(id, extent_);
    if (!uses_[id].is_written) {
      if (axes == 0) return shared(id);
      // Several tiles want each part of it, so it goes to the device once if there is room.
      if (axes < pass_.tiling.axes.size() && take_room_for(array)) return copy_of(shared(id), extent_, true);
    }
    const bool is_uniform =
        group_.untouched.contains(id) && array.spec.role != Role::kInput && !array.copy_of && !array.view;
    const SlotId slot = add(id, extent_, Owner::kWorker, !is_uniform);
    pass_.ops.push_back(is_uniform ? Op(op::Fill{slot, array.fill}) : Op(op::Load{slot}));
    return slot;
  }

  SlotId tile_of(ArrayId id, bool is_covered) {
    Use& use = uses_.at(id);
    if (use.current == kNoSlot) use.current = first_contents(id, is_covered);
    if (extent_ == Extent::kCore && pass_.slots[use.current].extent == Extent::kWithHalo)
      use.current = copy_of(use.current, extent_, !use.is_written);
    return use.current;
  }

  // Whether a change to the slot could be seen by anything after the current step.
  bool is_seen_again(SlotId slot) {
    return pass_.slots[slot].owner != Owner::kWorker || uses_[pass_.slots[slot].array].left > 0 ||
           views_.contains(slot);
  }

  void add_step(StepId id) {
    const Step& step = program_.steps[id];
    if (step.needs_core(is_halo_stale_) && pass_.tiling.has_halo()) extent_ = Extent::kCore;
    is_halo_stale_ = is_halo_stale_ || !step.halo.empty();
    std::map<ArrayId, SlotId> tiles;
    for (const ArrayId array : step.checks) {
      tiles[array] = pass_.checks.emplace_back(add(array, extent_, Owner::kWorker, true));
      pass_.ops.emplace_back(op::Fill{tiles[array], {}});
    }
    for (const ArrayId array : step.tiled) {
      --uses_[array].left;
      tiles[array] =
          step.reduce.contains(array) ? start_reduction(array, step) : tile_of(array, step.covers.contains(array));
      if (extent_ == Extent::kCore && step.writes.contains(array)) uses_[array].is_stale = true;
    }
    std::map<SlotId, SlotId> copies;
    const auto slot_of = [&](const Argument& argument) {
      return argument.array()->is_whole() ? shared(argument.array()->id) : tiles.at(argument.array()->id);
    };
    for (const Argument& argument : step.args) {
      if (!step.may_clobber(argument, program_.arrays)) continue;
      const SlotId slot = slot_of(argument);
      if (is_seen_again(slot) && !copies.contains(slot)) copies[slot] = copy_of(slot, pass_.slots[slot].extent);
    }

    op::Invoke invoke{id, extent_, std::vector<SlotId>(step.args.size()), {}};
    for (std::size_t i = 0; i < step.args.size(); ++i) {
      if (step.args[i].array() == nullptr) continue;
      const SlotId slot = slot_of(step.args[i]);
      invoke.args[i] = copies.contains(slot) ? copies[slot] : slot;
      if (step.runs_on_host()) pass_.slots[invoke.args[i]].staged = true;
    }
    for (const ArrayId array : step.constants) invoke.constants.push_back(tiles.at(array));
    pass_.ops.emplace_back(std::move(invoke));
  }

  SlotId start_reduction(ArrayId id, const Step& step) {
    const Array& array = program_.arrays[id];
    const Reducer* reducer = step.reduce.at(id);
    const SlotId slot = add(id, extent_);
    if (Use& use = uses_.at(id); !use.is_reduced) {
      pass_.ops.emplace_back(op::Fill{slot, reducer->identity(array.type)});
      return use.current = slot;
    }
    const std::size_t axes = pass_.tiling.axes_of(array);
    Result result{id, slot, reducer, axes < pass_.tiling.axes.size(), {}, step.covers.contains(id)};
    // A user's kernel is promised a fresh copy for each tile.
    result.accumulates =
        step.spec() == nullptr && result.across_tiles && axes == 0 && !reducer->needs_fixed_order(array.type);
    pass_.ops.emplace_back(op::Fill{slot, reducer->identity(array.type), result.accumulates});
    if (!result.across_tiles) result.storages = storages_for(group_, id);
    if (!storages_for(group_, id).empty()) pass_.results.push_back(result);
    return slot;
  }

  void note_stale_halos() {
    for (const Tiling::Axis& axis : pass_.tiling.axes) {
      for (const auto& [array, width] : stale_widths(program_, group_.steps, axis.dim)) {
        if (width > 0) uses_[array].is_stale = true;
      }
    }
  }

  void finish(ArrayId id) {
    const Use& use = uses_.at(id);
    const SlotId slot = use.current;
    std::vector<Storage> storages = storages_for(group_, id);
    if (kept_.arrays.contains(id)) {
      if (slot != use.resident) pass_.ops.emplace_back(op::Copy{use.resident, slot});
      if (use.is_stale) pass_.stale_halos.insert(id);
      if (!kept_.mirrored.contains(id)) storages.clear();
    }
    if (!storages.empty()) pass_.results.push_back({id, slot, nullptr, false, storages});
  }

  const Program& program_;
  const Group& group_;
  const ResidentSet& kept_;
  Region core_;
  Region with_halo_;
  Pass pass_;
  Extent extent_ = Extent::kWithHalo;
  bool is_halo_stale_ = false;
  std::size_t room_to_share_;
  std::size_t spare_bytes_;
  int ranks_;
  std::unordered_map<ArrayId, Use> uses_;
  std::vector<ArrayId> written_;
  std::set<SlotId> views_;
};

}  // namespace

Pass build_pass(const Program& program, const Group& group, const Tiling& tiling, const Machine& machine,
                const ResidentSet& kept, std::size_t spare_bytes) {
  Pass pass = PassBuilder(program, group, tiling, machine, kept, spare_bytes).write();
  reuse_buffers(program, pass);
  return pass;
}

Pass build_lone_step(const Program& program, StepId id, const Tiling& tiling) {
  const Step& step = program.steps[id];
  Pass pass{.steps = {id}, .tiling = tiling};
  std::map<std::pair<ArrayId, Extent>, SlotId> slots;
  const auto slot_of = [&](ArrayId array, bool is_whole) {
    const std::pair key{array, is_whole ? Extent::kWhole : Extent::kWithHalo};
    if (!slots.contains(key)) slots[key] = add_slot(program, pass, array, key.second, Owner::kWorker, true);
    return slots[key];
  };
  op::Invoke invoke{id, Extent::kWithHalo, {}, {}};
  for (const Argument& argument : step.args)
    invoke.args.push_back(argument.array() == nullptr ? 0
                                                      : slot_of(argument.array()->id, argument.array()->is_whole()));
  for (const ArrayId array : step.constants) invoke.constants.push_back(slot_of(array, false));
  pass.ops = {invoke};
  for (const ArrayId array : step.writes)
    pass.results.push_back(
        {array, slot_of(array, false), step.reduce.contains(array) ? step.reduce.at(array) : nullptr});
  return pass;
}

Tiling tiling_to_save(const Program& program, ArrayId output, const NominalMachine& nominal) {
  const Array& array = program.arrays[output];
  const std::size_t bytes = std::min(cpu_profile().device.tile_bytes, nominal.budget.copied_tile_bytes());
  const Shape unit = array.chunk.empty() && array.stored ? array.stored->chunk : array.chunk;
  const Shape slab = Grid::of_slabs(array.shape, static_cast<Index>(bytes / size_of(array.type)), unit).cell_shape();
  std::vector<Tiling::Axis> axes;
  for (std::size_t i = 0; i < slab.size(); ++i) {
    if (slab[i] < array.shape[i]) axes.push_back({array.dims[i], slab[i], 0});
  }
  return tiling_along(program, std::move(axes));
}

Pass build_save(const Program& program, ArrayId output, const Tiling& tiling) {
  Pass pass;
  pass.on_host = true;
  pass.tiling = tiling;
  const SlotId slot = add_slot(program, pass, output, Extent::kCore, Owner::kWorker, false);
  pass.ops = {op::Load{slot}};
  pass.results = {{output, slot, nullptr, false, {Storage::kOutput}}};
  return pass;
}

Pass build_entry(const Program& program, const Tiling& tiling, const ResidentSet& kept) {
  Pass pass;
  pass.tiling = tiling;
  for (const ArrayId id : kept.arrays)
    pass.ops.emplace_back(op::Load{add_slot(program, pass, id, Extent::kWithHalo, Owner::kTile, true)});
  return pass;
}

Pass build_exit(const Program& program, const Group& after, const Tiling& tiling, const std::set<ArrayId>& written) {
  Pass pass;
  pass.tiling = tiling;
  for (const ArrayId id : written) {
    const std::vector<Storage> storages = storages_for(after, id);
    if (!storages.empty())
      pass.results.push_back(
          {id, add_slot(program, pass, id, Extent::kWithHalo, Owner::kTile, true), nullptr, false, storages});
  }
  return pass;
}

}  // namespace ferry::detail
