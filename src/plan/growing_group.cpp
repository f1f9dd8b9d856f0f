#include "plan/growing_group.hpp"

#include <cmath>
#include <cstring>

#include "plan/estimate.hpp"
#include "plan/tile_search.hpp"
#include "plan/tile_space.hpp"

namespace ferry::detail {
namespace {

// Each step has buffers on every worker, and takes time in every candidate. Beside so many steps, storing what the
// next pass needs costs little.
constexpr std::size_t kMostStepsInAPass = 1024;
// Starting and ending a pass takes about as long as one worker takes over so many elements.
constexpr Index kSmallElements = Index{1} << 16U;
// Steps give up dims of their cuts for a large tile only if tiles remain for a node's GPUs, or for many of its cores.
constexpr Index kEnoughTilesForGpus = 8;
constexpr Index kEnoughTilesForCores = 32;

// A measure of a step's work: the points of its cut, or the elements of its largest array if those are more.
Index elements_of(const Program& program, const Step& step) {
  Index most = volume(program.shape_of({step.split.begin(), step.split.end()}));
  for (const auto* arrays : {&step.tiled, &step.whole}) {
    for (const ArrayId id : *arrays) most = std::max(most, volume(program.arrays[id].shape));
  }
  return most;
}

bool is_cut_by_the_user(const Program& program, DimId dim) {
  const auto fixed = program.tile.find(dim);
  return fixed != program.tile.end() && fixed->second.value < program.dims[dim].size;
}

}  // namespace

StepRun::StepRun(const Program& its_program, std::span<const StepId> steps, const Surroundings& surroundings,
                 bool cautious)
    : program(its_program),
      nominal(surroundings.nominal),
      reference(reference_machine(nominal)),
      is_cautious(cautious),
      may_be_wide(nominal.is_gpu() && !cautious && !surroundings.is_loop_body),
      surroundings_(surroundings) {
  for (std::size_t place = 0; place < steps.size(); ++place) {
    places_[steps[place]] = place;
    most_elements_ = std::max(most_elements_, elements_of(program, program.steps[steps[place]]));
    for (const ArrayId array : program.steps[steps[place]].writes) first_writes_.try_emplace(array, place);
  }
}

// Nothing says how much a user's step does with each element, so one that may be cut is never small.
bool StepRun::is_small(const Step& step) const {
  if (is_cautious || step.as<Copy>() != nullptr || (step.spec() != nullptr && !step.split.empty())) return false;
  if (std::ranges::any_of(step.split, [&](DimId dim) { return is_cut_by_the_user(program, dim); })) return false;
  return elements_of(program, step) <= std::min(kSmallElements, nominal.budget.elements_together());
}

bool StepRun::is_side_work(const Step& step, Index elements) const {
  constexpr Index kMostOverSideWork = 256;
  constexpr Index kMostFields = 4;  // A total has several elements for each point.
  return !is_cautious && step.as<GeneratedKernel>() != nullptr &&
         elements_of(program, step) <=
             std::min(capped_product(elements, kMostFields), most_elements_ / kMostOverSideWork);
}

bool StepRun::is_written_before(ArrayId array, StepId step) const {
  const auto first = first_writes_.find(array);
  return surroundings_.is_written[array] || (first != first_writes_.end() && first->second < places_.at(step));
}

std::set<ArrayId> StepRun::fresh_totals(StepId id) const {
  const Step& step = program.steps[id];
  std::set<ArrayId> fresh;
  for (const auto& [array_id, reducer] : step.reduce) {
    const Array& array = program.arrays[array_id];
    const bool is_uniform = array.spec.role != Role::kInput && !array.copy_of && array.values.empty();
    const bool holds_identity =
        is_uniform && !is_written_before(array_id, id) &&
        std::memcmp(array.fill.bytes.data(), reducer->identity(array.type).bytes.data(), size_of(array.type)) == 0;
    if (step.covers.contains(array_id) || holds_identity) fresh.insert(array_id);
  }
  return fresh;
}

// An input that an earlier pass has copied is no longer in the chunks of its file.
std::vector<Group> StepRun::trial_group(std::vector<StepId> steps, const Cut& cut) const {
  std::vector<Group> one(1);
  for (const StepId id : steps) {
    const Step& step = program.steps[id];
    one[0].read_later.insert(step.writes.begin(), step.writes.end());
    for (const ArrayId array : step.tiled) {
      if (is_written_before(array, steps.front())) one[0].left.try_emplace(array, program.arrays[array].shape);
    }
  }
  one[0].steps = std::move(steps);
  one[0].cut = cut;
  return one;
}

double StepRun::seconds_of(std::vector<StepId> steps, const Cut& cut) const {
  std::vector<Group> one = trial_group(std::move(steps), cut);
  one[0].read_later.clear();
  note_futures(program, surroundings_.liveness.after(one[0].steps), one[0]);
  return nominal_seconds(program, one, nominal);
}

GrowingGroup::GrowingGroup(const StepRun& run, StepId first)
    : run_(run), program_(run.program), obstacles_(program_), common_(program_) {
  accept(first, joint_with(first));
}

std::string GrowingGroup::offer(std::span<const StepId> ahead) {
  const StepId id = ahead.front();
  const Step& step = program_.steps[id];
  if (size() == kMostStepsInAPass) return fmt::format("a pass has at most {} steps", kMostStepsInAPass);
  if (std::string obstacle = obstacles_.before(step); !obstacle.empty()) return obstacle;
  Joint joint = joint_with(id);
  const bool is_uncut = joint.cut.dims.empty();
  // One worker has all of an uncut pass's arrays anyway, and may as well finish with them.
  const bool loses_no_cut =
      (may_be_uncut_ && run_.may_be_uncut(step)) || (cut().dims.empty() && run_.is_side_work(step, most_elements_));
  if (loses_no_cut || (!is_uncut && std::ranges::count(approved_, id) > 0)) {
    accept(id, std::move(joint));
    return {};
  }
  if (std::string awaited = obstacles_.awaited_by(step); !awaited.empty()) {
    if (is_uncut || !is_worth_whole_dims(ahead, joint.cut)) return awaited;
  } else if (is_uncut && step.split.empty()) {
    return fmt::format("{} sees whole arrays", step.label);
  } else if (is_uncut) {
    return fmt::format("{} needs another cut, along {}", step.label,
                       program_.names_of({step.split.begin(), step.split.end()}));
  } else if (!is_faster_joined(step, joint.cut)) {
    return fmt::format("{} shares little data with it, and is better cut in its own way", step.label);
  }
  accept(id, std::move(joint));
  return {};
}

// Under one cut the need only grows, so few of the groups have to be tried.
bool GrowingGroup::fits(std::size_t known, std::size_t size) const {
  bool has_tried_whole_chunks = false;
  for (std::size_t count = size; count > known; --count) {
    const Member& last = members_[count - 1];
    const bool ends_a_cut = count == size || members_[count].cut != last.cut;
    if (!ends_a_cut && (!last.is_cut_anew || has_tried_whole_chunks)) continue;
    if (!smallest_tile_fits(count)) return false;
    has_tried_whole_chunks = last.is_cut_anew;
  }
  return true;
}

Group GrowingGroup::first(std::size_t count, std::string why_it_ends) const {
  return {.steps = steps(count), .cut = cuts_[members_[count - 1].cut], .why_it_ends = std::move(why_it_ends)};
}

std::vector<StepId> GrowingGroup::steps(std::size_t count) const {
  std::vector<StepId> ids(count);
  for (std::size_t i = 0; i < count; ++i) ids[i] = members_[i].step;
  return ids;
}

// A reduction across tiles keeps its whole result on every rank, several times over. The other candidate, which
// needs little memory, is cut only along dims that the result has, so that each tile finishes its own part.
GrowingGroup::Joint GrowingGroup::joint_with(StepId id) const {
  const MemoryBudget& budget = run_.nominal.budget;
  Joint joint{obstacles_.narrowed(common_.with(id), program_.steps[id]), large_totals_};
  for (const auto& [array_id, reducer] : program_.steps[id].reduce) {
    const Array& array = program_.arrays[array_id];
    const auto is_alike = [&](const LargeTotal& other) {
      return program_.arrays[other.array].dims == array.dims && program_.arrays[other.array].type == array.type;
    };
    if (array.bytes() > budget.total_bytes(reducer->needs_fixed_order(array.type)) &&
        std::ranges::none_of(joint.large_totals, is_alike))
      joint.large_totals.push_back({array_id, std::nullopt});
  }
  const auto seconds_with = [&](const Cut& cut) {
    std::vector<StepId> all = steps(size());
    all.push_back(id);
    return nominal_seconds(program_, run_.trial_group(std::move(all), cut), run_.nominal);
  };
  for (LargeTotal& total : joint.large_totals) {
    const Array& array = program_.arrays[total.array];
    Cut own = finishing(joint.cut, array.dims);
    if (own.dims.empty() || own.dims == joint.cut.dims) continue;
    if (!total.is_across_tiles) {
      total.is_across_tiles = array.bytes() <= budget.largest_total_bytes() &&
                              is_clearly_faster(seconds_with(joint.cut), seconds_with(own), kMarginOfTiles);
    }
    if (!*total.is_across_tiles) joint.cut = std::move(own);
  }
  return joint;
}

void GrowingGroup::accept(StepId id, Joint joint) {
  const Step& step = program_.steps[id];
  const auto takes_blocks = [&](DimId dim) { return takes_blocks_along(program_, step, dim, joint.cut); };
  const bool is_new = !cuts_.empty() && joint.cut.dims != cut().dims;
  const bool is_cut_anew = cuts_.empty() || is_new || std::ranges::any_of(joint.cut.dims, takes_blocks);
  const bool is_narrowed = is_new || joint.cut.dims != step.split || (size() > 0 && members_.back().is_narrowed);
  if (cuts_.empty() || joint.cut != cut()) cuts_.push_back(std::move(joint.cut));
  members_.push_back({id, cuts_.size() - 1, is_cut_anew, is_narrowed});
  large_totals_ = std::move(joint.large_totals);
  common_.add(id);
  obstacles_.add(step, run_.fresh_totals(id));
  may_be_uncut_ = cut().dims.empty() || (may_be_uncut_ && run_.may_be_uncut(step));
  most_elements_ = std::max(most_elements_, elements_of(program_, step));
  for (const ArrayId array : step.tiled) {
    if (tiled_.insert(array).second) largest_bytes_ = std::max(largest_bytes_, program_.arrays[array].bytes());
  }
}

bool GrowingGroup::smallest_tile_fits(std::size_t count) const {
  const MemoryBudget& budget = run_.nominal.budget;
  const Member& last = members_[count - 1];
  const std::vector<Group> group = run_.trial_group(steps(count), cuts_[last.cut]);
  TileSpace space(program_, group, group[0].cut, run_.reference);
  const Shape lengths = space.smallest(last.is_cut_anew);
  const Footprint bytes = space.need(lengths);
  // A GPU's tiles go through the host in slabs. If a rank has no room even for those, its pass is divided.
  if (bytes.host > budget.buffer_bytes() && (budget.is_given() || !run_.may_be_wide)) return false;
  if (bytes.device <= budget.joint_tile_bytes()) return true;
  const bool has_enough_tiles =
      !last.is_narrowed || group[0].cut.dims.empty() || space.count(lengths) >= kEnoughTilesForGpus;
  return run_.may_be_wide && has_enough_tiles && bytes.device <= budget.wide_tile_bytes();
}

std::size_t GrowingGroup::bytes_in_common(const Step& step) const {
  std::size_t common = 0;
  for (const ArrayId array : step.tiled) {
    if (tiled_.contains(array)) common = std::max(common, program_.arrays[array].bytes());
  }
  return common;
}

// Apart, the steps store what they have in common. Joined, the larger side may lose a dim of its cut.
bool GrowingGroup::is_faster_joined(const Step& step, const Cut& joint) const {
  std::size_t own = 0;
  for (const ArrayId array : step.tiled) own = std::max(own, program_.arrays[array].bytes());
  const bool narrows =
      (largest_bytes_ >= own && joint.dims != cut().dims) || (own >= largest_bytes_ && joint.dims != step.split);
  if (!narrows) return true;
  constexpr double kTie = 1e-9;  // Sizes are often powers of two, and rounding must not decide.
  const MachineProfile& profile = *run_.nominal.profile;
  return !is_clearly_faster(detail::seconds(work_between_passes(bytes_in_common(step), profile), profile),
                            seconds_of_a_narrower_cut(std::max(largest_bytes_, own), profile), kTie);
}

// Tiles that hold a whole dim save going through the data twice, but may meet a file in short runs or in parts of
// chunks. Only the estimate can weigh that. It takes as long as the group is, so a group asks for few.
bool GrowingGroup::is_worth_whole_dims(std::span<const StepId> ahead, const Cut& joint) {
  constexpr int kMostEstimates = 4;
  const Step& step = program_.steps[ahead.front()];
  const auto is_allowed = [&](const Cut& narrower) {
    const auto overrules_the_user = [&](DimId dim) {
      return !narrower.dims.contains(dim) && is_cut_by_the_user(program_, dim);
    };
    return (!run_.is_cautious || narrower.dims == cut().dims) && std::ranges::none_of(cut().dims, overrules_the_user) &&
           std::ranges::none_of(step.split, overrules_the_user);
  };
  if (!is_allowed(joint)) return false;
  const bool narrows = joint.dims != cut().dims;
  if (!narrows && (step.split == joint.dims || estimates_ >= kMostEstimates)) return is_faster_joined(step, joint);

  const std::optional<GrowingGroup> longer = up_to_shared_data(ahead);
  if (!longer) return !narrows && is_faster_joined(step, joint);
  if (!is_allowed(longer->cut()) || !leaves_enough_tiles(*longer)) return false;
  ++estimates_;
  std::vector<StepId> added = longer->steps(longer->size());
  added.erase(added.begin(), added.begin() + static_cast<Index>(size()));
  double apart = seconds();
  for (const StepId id : added) apart += GrowingGroup(run_, id).seconds();
  const double together = longer->seconds();
  // The host's share of a GPU's estimate is spread over many threads, and the bus is not.
  if (std::isinf(together) ||
      is_clearly_faster(apart + (kNoticeableSeconds / 2), together, run_.nominal.is_gpu() ? kMarginOfTiles : 0))
    return false;
  approved_ = std::move(added);
  return true;
}

// The step that gains may come after some that only work on the total, such as the root in a standard deviation.
std::optional<GrowingGroup> GrowingGroup::up_to_shared_data(std::span<const StepId> ahead) const {
  constexpr std::size_t kMostStepsAhead = 8;
  constexpr std::size_t kLargestOverShared = 32;
  ahead = ahead.first(std::min(ahead.size(), kMostStepsAhead));
  const auto gains = [&](StepId id) {
    return bytes_in_common(program_.steps[id]) >= largest_bytes_ / kLargestOverShared;
  };
  if (std::ranges::none_of(ahead, gains)) return std::nullopt;
  GrowingGroup longer = *this;
  for (const StepId id : ahead) {
    const Step& step = program_.steps[id];
    Joint joint = longer.obstacles_.before(step).empty() ? longer.joint_with(id) : Joint{};
    if (joint.cut.dims.empty() && run_.is_small(step)) continue;  // It will be moved out of the way.
    if (joint.cut.dims.empty()) break;
    longer.accept(id, std::move(joint));
    if (gains(id)) return longer;
  }
  return std::nullopt;
}

// The estimate is that of one worker, and does not see that the others may get no tile.
bool GrowingGroup::leaves_enough_tiles(const GrowingGroup& longer) const {
  const std::vector<Group> group = run_.trial_group(longer.steps(longer.size()), longer.cut());
  const TileSpace space(program_, group, longer.cut(), run_.reference);
  const TileSpace wider(program_, group, cut(), run_.reference);
  Index wanted =
      std::min(run_.nominal.is_gpu() ? kEnoughTilesForGpus : kEnoughTilesForCores, wider.count(wider.smallest(true)));
  if (std::ranges::all_of(group[0].steps, [&](StepId id) { return program_.steps[id].spec() == nullptr; })) {
    const std::size_t tile_bytes = run_.nominal.profile->device.tile_bytes;
    const Index tiles_of_work = std::max(static_cast<Index>(longer.largest_bytes_ / tile_bytes),
                                         wider.points() / static_cast<Index>(tile_bytes / sizeof(float)));
    wanted = std::min(wanted, tiles_of_work);
  }
  return space.count(space.smallest(true)) >= wanted;
}

}  // namespace ferry::detail
