#include "plan/cut.hpp"

namespace ferry::detail {
namespace {

// A formula that may be cut anywhere along a dim may also be cut into the blocks of a sort or a scan along it.
bool can_take_blocks(const Program& program, const Step& step, const Follower& blocks, const Cut& cut) {
  if (program.dims[blocks.leader].kind != Dim::Kind::kHidden || blocks.extra != 0) return false;
  const auto is_rival = [&](const Follower& other) {
    return other.leader == blocks.leader && other != blocks && step.dims.contains(other.dim);
  };
  return step.as<GeneratedKernel>() != nullptr && step.reduce.empty() && step.followers.empty() &&
         step.split.contains(blocks.dim) && step.dims.contains(blocks.dim) && !step.halo.contains(blocks.dim) &&
         !step.dims.contains(blocks.leader) && std::ranges::none_of(cut.followers, is_rival);
}

}  // namespace

bool takes_blocks_along(const Program& program, const Step& step, DimId leader, const Cut& cut) {
  return std::ranges::any_of(cut.followers, [&](const Follower& blocks) {
    return blocks.leader == leader && can_take_blocks(program, step, blocks, cut);
  });
}

// A dim can lead only if every step that notices its follower expects the same of it.
bool CommonCut::allows(const Step& step, DimId dim, const Cut& cut) const {
  const auto is_unexpected = [&](const Follower& follower) {
    return follower.leader == dim && step.dims.contains(follower.dim) &&
           std::ranges::count(step.followers, follower) == 0 && !can_take_blocks(program_, step, follower, cut);
  };
  return (step.split.contains(dim) || takes_blocks_along(program_, step, dim, cut)) &&
         std::ranges::none_of(cut.followers, is_unexpected);
}

// Earlier steps are asked again only about what is new. A dim that one has refused is never offered again.
Cut CommonCut::with(StepId id) const {
  Cut cut = cut_;
  const Step& step = program_.steps[id];
  Dims changed;
  for (const DimId dim : step.split) {
    if (seen_.contains(dim)) continue;
    cut.dims.insert(dim);
    changed.push_back(dim);
  }
  for (const Follower& follower : step.followers) {
    if (!cut.dims.contains(follower.leader) || std::ranges::count(cut.followers, follower) > 0) continue;
    cut.followers.push_back(follower);
    changed.push_back(follower.leader);
  }
  std::erase_if(cut.dims, [&](DimId dim) {
    const auto agrees = [&](StepId earlier) { return allows(program_.steps[earlier], dim, cut); };
    return !allows(step, dim, cut) || (contains(changed, dim) && !std::all_of(steps_.rbegin(), steps_.rend(), agrees));
  });
  std::erase_if(cut.followers, [&](const Follower& follower) { return !cut.dims.contains(follower.leader); });
  return cut;
}

void CommonCut::add(StepId id) {
  cut_ = with(id);
  seen_.insert(program_.steps[id].split.begin(), program_.steps[id].split.end());
  steps_.push_back(id);
}

Cut common_cut(const Program& program, const std::vector<StepId>& steps) {
  CommonCut common(program);
  for (const StepId id : steps) common.add(id);
  return common.cut();
}

std::map<ArrayId, Index> stale_widths(const Program& program, const std::vector<StepId>& steps, DimId dim) {
  std::map<ArrayId, Index> stale;
  for (const StepId id : steps) {
    const Step& step = program.steps[id];
    if (stale.empty() && !step.halo.contains(dim)) continue;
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

}  // namespace ferry::detail
