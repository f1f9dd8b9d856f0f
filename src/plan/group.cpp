#include "plan/group.hpp"

#include <span>

#include "plan/estimate.hpp"
#include "plan/tile_search.hpp"
#include "plan/tile_space.hpp"

namespace ferry::detail {
namespace {

// Each step has buffers on every worker, and takes time in every candidate. Beside so many steps, storing what the
// next pass needs costs little.
constexpr std::size_t kMostStepsInAPass = 1024;

// A group, before it is known what follows it: all that it writes is taken to be needed.
std::vector<Group> trial_group(const Program& program, std::vector<StepId> steps, const Cut& cut) {
  std::vector<Group> one(1);
  for (const StepId id : steps)
    one[0].read_later.insert(program.steps[id].writes.begin(), program.steps[id].writes.end());
  one[0].steps = std::move(steps);
  one[0].cut = cut;
  return one;
}

/// What some steps have done that keeps another from running on their tile straight after them.
class Obstacles {
 public:
  explicit Obstacles(const Program& program) : program_(program) {}

  void add(const Step& step) {
    for (const ArrayId array : step.writes) is_reduced_[array] = is_reduced_[array] || step.reduce.contains(array);
    if (needs_core_ == nullptr && step.needs_core(is_halo_stale_)) needs_core_ = &step;
    is_halo_stale_ = is_halo_stale_ || !step.halo.empty();
    has_copy_ = has_copy_ || step.as<Copy>() != nullptr;
  }

  /// Empty if there is none.
  [[nodiscard]] std::string before(const Step& step) const {
    if (has_copy_ || step.as<Copy>() != nullptr) return fmt::format("{} is better cut in its own way", step.label);
    for (const auto* arrays : {&step.tiled, &step.whole, &step.gathered, &step.scalars}) {
      for (const ArrayId array : *arrays) {
        const auto written = is_reduced_.find(array);
        if (written == is_reduced_.end()) continue;
        if (written->second)
          return fmt::format("{} needs the finished reduction {}", step.label, program_.describe(array));
        if (step.needs_all_of(array)) return fmt::format("{} needs all of {}", step.label, program_.describe(array));
        if (step.reduce.contains(array))
          return fmt::format("{} reduces into {}, which must be complete first", step.label, program_.describe(array));
      }
    }
    if (needs_core_ == nullptr || step.halo.empty()) return {};
    return fmt::format("{} needs a halo, and {} must see each element once", step.label, needs_core_->label);
  }

 private:
  const Program& program_;
  std::map<ArrayId, bool> is_reduced_;  // For each array that has been written.
  const Step* needs_core_ = nullptr;
  bool is_halo_stale_ = false;
  bool has_copy_ = false;
};

/// Steps that may share a pass as far as their accesses and the estimate go. Some of the last may not fit in memory.
class GrowingGroup {
 public:
  GrowingGroup(const Program& program, const NominalMachine& nominal, StepId first)
      : program_(program),
        nominal_(nominal),
        reference_(reference_machine(nominal)),
        obstacles_(program),
        common_(program) {
    accept(first, cut_with(first));
  }

  [[nodiscard]] std::size_t size() const { return members_.size(); }

  /// Gives the reason if the step cannot join. No other may be offered after that.
  std::string offer(StepId id) {
    const Step& step = program_.steps[id];
    if (size() == kMostStepsInAPass) return fmt::format("a pass has at most {} steps", kMostStepsInAPass);
    if (std::string obstacle = obstacles_.before(step); !obstacle.empty()) return obstacle;
    const Cut joint = cut_with(id);
    if (joint.dims.empty() && step.split.empty() && !cuts_.back().dims.empty())
      return fmt::format("{} sees whole arrays", step.label);
    if (joint.dims.empty() && !step.split.empty())
      return fmt::format("{} needs another cut, along {}", step.label,
                         program_.names_of({step.split.begin(), step.split.end()}));
    if (!is_faster_joined(step, joint))
      return fmt::format("{} shares little data with it, and is better cut in its own way", step.label);
    accept(id, joint);
    return {};
  }

  /// Whether each longer group fits, up to `size` steps, if that of `known` steps does. Under one cut the need only
  /// grows, so few of them have to be tried.
  [[nodiscard]] bool fits(std::size_t known, std::size_t size) const {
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

  [[nodiscard]] Group first(std::size_t count, std::string why_it_ends) const {
    return {.steps = steps(count), .cut = cuts_[members_[count - 1].cut], .why_it_ends = std::move(why_it_ends)};
  }

 private:
  struct Member {
    StepId step;
    std::size_t cut;   ///< Of the group that ends with it, in `cuts_`.
    bool is_cut_anew;  ///< A new cut that went through chunks would decode each of them many times.
  };
  /// A reduction whose result is more than every rank should hold.
  struct LargeTotal {
    ArrayId array;
    std::optional<bool> is_across_tiles;
  };

  [[nodiscard]] std::vector<StepId> steps(std::size_t count) const {
    std::vector<StepId> ids(count);
    for (std::size_t i = 0; i < count; ++i) ids[i] = members_[i].step;
    return ids;
  }

  void accept(StepId id, const Cut& joint) {
    const Step& step = program_.steps[id];
    const auto takes_blocks = [&](DimId dim) { return takes_blocks_along(program_, step, dim, joint); };
    const bool is_cut_anew =
        cuts_.empty() || joint.dims != cuts_.back().dims || std::ranges::any_of(joint.dims, takes_blocks);
    if (cuts_.empty() || joint != cuts_.back()) cuts_.push_back(joint);
    members_.push_back({id, cuts_.size() - 1, is_cut_anew});
    obstacles_.add(step);
    for (const ArrayId array : step.tiled) {
      if (tiled_.insert(array).second) largest_bytes_ = std::max(largest_bytes_, program_.arrays[array].bytes());
    }
  }

  [[nodiscard]] bool smallest_tile_fits(std::size_t count) const {
    const Member& last = members_[count - 1];
    const std::vector<Group> group = trial_group(program_, steps(count), cuts_[last.cut]);
    TileSpace space(program_, group, group[0].cut, reference_);
    const Footprint bytes = space.need(space.smallest(last.is_cut_anew));
    return std::max(bytes.host, bytes.device) <= nominal_.budget.buffer_bytes();
  }

  // Apart, the steps store what they have in common. Joined, the larger side may lose a dim of its cut.
  [[nodiscard]] bool is_faster_joined(const Step& step, const Cut& joint) const {
    std::size_t own = 0;
    std::size_t common = 0;
    for (const ArrayId array : step.tiled) {
      own = std::max(own, program_.arrays[array].bytes());
      if (tiled_.contains(array)) common = std::max(common, program_.arrays[array].bytes());
    }
    const bool narrows = (largest_bytes_ >= own && joint.dims != cuts_.back().dims) ||
                         (own >= largest_bytes_ && joint.dims != step.split);
    if (!narrows) return true;
    constexpr double kTie = 1e-9;  // Sizes are often powers of two, and rounding must not decide.
    const MachineProfile& profile = *nominal_.profile;
    return !is_clearly_faster(seconds(work_between_passes(common, profile), profile),
                              seconds_of_a_narrower_cut(std::max(largest_bytes_, own), profile), kTie);
  }

  // A reduction across tiles keeps its whole result on every rank, several times over. The other candidate, which
  // needs little memory, is cut only along dims that the result has, so that each tile finishes its own part.
  Cut cut_with(StepId id) {
    common_.add(id);
    for (const auto& [array_id, reducer] : program_.steps[id].reduce) {
      const Array& array = program_.arrays[array_id];
      const auto is_alike = [&](const LargeTotal& other) {
        return program_.arrays[other.array].dims == array.dims && program_.arrays[other.array].type == array.type;
      };
      if (array.bytes() > nominal_.budget.total_bytes(reducer->needs_fixed_order(array.type)) &&
          std::ranges::none_of(large_totals_, is_alike))
        large_totals_.push_back({array_id, std::nullopt});
    }
    Cut cut = common_.cut();
    for (LargeTotal& total : large_totals_) {
      const Array& array = program_.arrays[total.array];
      Cut own = cut;
      std::erase_if(own.dims, [&](DimId dim) {
        const auto follows = [&](const Follower& f) { return f.leader == dim && array.has(f.dim); };
        return !array.has(dim) && std::ranges::none_of(cut.followers, follows);
      });
      if (own.dims.empty() || own.dims == cut.dims) continue;
      if (!total.is_across_tiles) {
        total.is_across_tiles = array.bytes() <= nominal_.budget.largest_total_bytes() &&
                                is_clearly_faster(seconds_with(id, cut), seconds_with(id, own), kMarginOfTiles);
      }
      if (!*total.is_across_tiles) cut = own;
    }
    return cut;
  }

  // Infinite if no tile fits.
  [[nodiscard]] double seconds_with(StepId id, const Cut& cut) const {
    std::vector<StepId> all = steps(size());
    all.push_back(id);
    return nominal_seconds(program_, trial_group(program_, std::move(all), cut), nominal_);
  }

  const Program& program_;
  const NominalMachine& nominal_;
  Machine reference_;
  Obstacles obstacles_;
  CommonCut common_;
  std::vector<Member> members_;
  std::vector<Cut> cuts_;
  std::vector<LargeTotal> large_totals_;
  std::set<ArrayId> tiled_;
  std::size_t largest_bytes_ = 0;
};

// Whether a group fits takes as long to tell as the group is, so that is asked each time that it has doubled.
Group next_group(const Program& program, std::span<const StepId> steps, const NominalMachine& nominal) {
  constexpr std::size_t kFirstTried = 8;
  GrowingGroup group(program, nominal, steps[0]);
  std::size_t fitting = 1;
  std::string reason;
  while (reason.empty() && fitting < steps.size()) {
    const std::size_t wanted = std::min(steps.size(), std::max(kFirstTried, 2 * fitting));
    while (reason.empty() && group.size() < wanted) reason = group.offer(steps[group.size()]);
    if (group.fits(fitting, group.size())) {
      fitting = group.size();
      continue;
    }
    for (std::size_t too_many = group.size(); too_many > fitting + 1;) {
      const std::size_t middle = (fitting + too_many) / 2;
      (group.fits(fitting, middle) ? fitting : too_many) = middle;
    }
    reason = fmt::format("a tile would not fit in memory with {} too", program.steps[steps[fitting]].label);
  }
  return group.first(fitting, std::move(reason));
}

}  // namespace

std::vector<Group> form_groups(const Program& program, const std::vector<StepId>& steps,
                               const NominalMachine& nominal) {
  std::vector<Group> groups;
  for (std::span<const StepId> left = steps; !left.empty(); left = left.subspan(groups.back().steps.size()))
    groups.push_back(next_group(program, left, nominal));
  return groups;
}

bool has_fixed_order(const Program& program, const std::vector<StepId>& steps) {
  for (const StepId id : steps) {
    for (const auto& [array, reducer] : program.steps[id].reduce) {
      if (reducer->needs_fixed_order(program.arrays[array].type)) return true;
    }
  }
  return false;
}

bool rounds_by_shape(const Program& program, const std::vector<StepId>& steps) {
  return std::ranges::any_of(steps, [&](StepId id) {
    const auto* call = program.steps[id].as<LibraryCall>();
    return call != nullptr && call->rounds_by_shape;
  });
}

}  // namespace ferry::detail
