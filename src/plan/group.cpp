#include "plan/group.hpp"

#include "plan/tile_search.hpp"

namespace ferry::detail {
namespace {

// A formula that may be cut anywhere along a dim may also be cut into the blocks of a sort or a scan along it.
bool can_take_blocks(const Program& program, const Step& step, const Follower& blocks, const Cut& cut) {
  if (program.revision < 3 || program.dims[blocks.leader].kind != Dim::Kind::kHidden || blocks.extra != 0) return false;
  const auto is_rival = [&](const Follower& other) {
    return other.leader == blocks.leader && other != blocks && step.dims.contains(other.dim);
  };
  return step.as<GeneratedKernel>() != nullptr && step.reduce.empty() && step.followers.empty() &&
         step.split.contains(blocks.dim) && step.dims.contains(blocks.dim) && !step.halo.contains(blocks.dim) &&
         !step.dims.contains(blocks.leader) && std::ranges::none_of(cut.followers, is_rival);
}

bool takes_blocks_along(const Program& program, const Step& step, DimId leader, const Cut& cut) {
  return std::ranges::any_of(cut.followers, [&](const Follower& blocks) {
    return blocks.leader == leader && can_take_blocks(program, step, blocks, cut);
  });
}

// Why the step cannot run on a tile straight after the group's steps; empty if it can.
std::string obstacle(const Program& program, const Group& group, const Step& step) {
  bool is_halo_stale = false;
  for (const StepId id : group.steps) {
    const Step& earlier = program.steps[id];
    if (program.revision >= 3 && (earlier.as<Copy>() != nullptr || step.as<Copy>() != nullptr))
      return fmt::format("{} is better cut in its own way", step.label);
    for (const ArrayId array : earlier.writes) {
      const std::string& name = program.arrays[array].name();
      const bool wants_all = step.needs_all_of(array);
      if (earlier.reduce.contains(array) && (wants_all || step.tiled.contains(array))) {
        return fmt::format("{} needs the finished reduction '{}'", step.label, name);
      }
      if (wants_all) return fmt::format("{} needs all of '{}'", step.label, name);
      if (step.reduce.contains(array))
        return fmt::format("{} reduces into '{}', which must be complete first", step.label, name);
    }
    if (earlier.needs_core(is_halo_stale) && !step.halo.empty()) {
      return fmt::format("{} needs a halo, and {} must see each element once", step.label, earlier.label);
    }
    is_halo_stale = is_halo_stale || !earlier.halo.empty();
  }
  return {};
}

// Sharing a pass saves storing what the steps have in common. That is not worth a dim of the larger side's cut if they
// have nothing in common, or only a small part of the data.
bool is_worth_joining(const Program& program, const Group& group, const Step& step, const Cut& joint) {
  std::size_t earlier = 0;
  std::size_t later = 0;
  std::size_t common = 0;
  for (const ArrayId array : step.tiled) later = std::max(later, program.arrays[array].bytes());
  for (const StepId id : group.steps) {
    for (const ArrayId array : program.steps[id].tiled) {
      earlier = std::max(earlier, program.arrays[array].bytes());
      if (step.tiled.contains(array)) common = std::max(common, program.arrays[array].bytes());
    }
  }
  const bool narrows =
      (earlier >= later && joint.dims != group.cut.dims) || (later >= earlier && joint.dims != step.split);
  return !narrows || common >= std::max(earlier, later) / 8;
}

// Frames in chunks of their own, summed: a tile that has all of them would be huge, or decode each many times.
bool is_better_across_tiles(const Program& program, const std::vector<StepId>& steps, const Cut& kept,
                            std::size_t result_bytes, const Machine& machine) {
  return machine.is_gpu && machine.revision >= 2 &&
         result_bytes <= machine.reference_bytes / (machine.is_memory_given ? 24 : 4) &&
         !smallest_tile_fits(program, {steps, kept}, machine, true);
}

// A reduction across tiles keeps its whole result on every rank, several times over. If that is too much, the tiles
// are cut only along dims that the result has, so that each finishes its own part.
Cut affordable_cut(const Program& program, const std::vector<StepId>& steps, const Machine& machine) {
  Cut cut = common_cut(program, steps);
  for (const StepId id : steps) {
    for (const auto& [array_id, reducer] : program.steps[id].reduce) {
      const Array& array = program.arrays[array_id];
      if (array.bytes() <= machine.reference_bytes / (reducer->needs_fixed_order(array.type) ? 48 : 8)) continue;
      Cut kept = cut;
      std::erase_if(kept.dims, [&](DimId dim) {
        return !array.has(dim) && std::none_of(cut.followers.begin(), cut.followers.end(),
                                               [&](const Follower& f) { return f.leader == dim && array.has(f.dim); });
      });
      if (!kept.dims.empty() && !is_better_across_tiles(program, steps, kept, array.bytes(), machine)) cut = kept;
    }
  }
  return cut;
}

}  // namespace

Cut common_cut(const Program& program, const std::vector<StepId>& steps) {
  Cut cut;
  for (const StepId id : steps) {
    const Step& step = program.steps[id];
    cut.dims.insert(step.split.begin(), step.split.end());
    for (const Follower& follower : step.followers) {
      if (std::count(cut.followers.begin(), cut.followers.end(), follower) == 0) cut.followers.push_back(follower);
    }
  }
  for (const StepId id : steps) {
    const Step& step = program.steps[id];
    std::erase_if(cut.dims,
                  [&](DimId dim) { return !step.split.contains(dim) && !takes_blocks_along(program, step, dim, cut); });
    // A dim can lead only if every step that notices its follower expects the same of it.
    for (const Follower& follower : cut.followers) {
      if (step.dims.contains(follower.dim) && std::ranges::count(step.followers, follower) == 0 &&
          !can_take_blocks(program, step, follower, cut))
        cut.dims.erase(follower.leader);
    }
  }
  return cut;
}

std::vector<Group> form_groups(const Program& program, const std::vector<StepId>& steps, const Machine& machine) {
  std::vector<Group> groups;
  for (const StepId id : steps) {
    const Step& step = program.steps[id];
    if (!groups.empty()) {
      Group& group = groups.back();
      Group longer = group;
      longer.steps.push_back(id);
      longer.cut = affordable_cut(program, longer.steps, machine);
      std::string reason = obstacle(program, group, step);
      if (reason.empty() && longer.cut.dims.empty() && !(group.cut.dims.empty() && step.split.empty())) {
        reason = step.split.empty() ? fmt::format("{} sees whole arrays", step.label)
                                    : fmt::format("{} needs another cut, along {}", step.label,
                                                  program.names_of({step.split.begin(), step.split.end()}));
      }
      if (reason.empty() && !is_worth_joining(program, group, step, longer.cut)) {
        reason = fmt::format("{} shares little data with it, and is better cut in its own way", step.label);
      }
      // A narrower cut that went through chunks would decode each of them many times.
      const bool is_new_cut = longer.cut.dims != group.cut.dims || std::ranges::any_of(longer.cut.dims, [&](DimId dim) {
                                return takes_blocks_along(program, step, dim, longer.cut);
                              });
      if (reason.empty() && !smallest_tile_fits(program, longer, machine, is_new_cut))
        reason = fmt::format("a tile would not fit in memory with {} too", step.label);
      if (reason.empty()) {
        group = longer;
        continue;
      }
      group.why_it_ends = reason;
    }
    Group& group = groups.emplace_back();
    group.steps = {id};
    group.cut = affordable_cut(program, group.steps, machine);
  }
  return groups;
}

std::map<ArrayId, Index> stale_widths(const Program& program, const std::vector<StepId>& steps, DimId dim) {
  std::map<ArrayId, Index> stale;
  for (const StepId id : steps) {
    const Step& step = program.steps[id];
    Index width = 0;
    for (const ArrayId array : step.tiled) {
      if (stale.contains(array) && !step.covers.contains(array)) width = std::max(width, stale[array]);
    }
    if (const auto halo = step.halo.find(dim); halo != step.halo.end())
      width = std::min(width + halo->second, program.dims[dim].size);
    for (const ArrayId array : step.writes) stale[array] = width;
  }
  return stale;
}

bool has_fixed_order(const Program& program, const std::vector<StepId>& steps) {
  for (const StepId id : steps) {
    for (const auto& [array, reducer] : program.steps[id].reduce) {
      if (reducer->needs_fixed_order(program.arrays[array].type)) return true;
    }
  }
  return false;
}

}  // namespace ferry::detail
