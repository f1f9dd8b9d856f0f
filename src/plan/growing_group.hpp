// Whether a step may join a pass, and whether that pays.
#pragma once

#include <span>
#include <unordered_map>

#include "plan/group.hpp"
#include "plan/obstacles.hpp"

namespace ferry::detail {

/// A run of steps between loops, and what may be known of it while its groups are formed.
class StepRun {
 public:
  /// It borrows its arguments, but for `steps`. A `cautious` run leaves each step the cut and the small tiles that it
  /// would have alone, as far as sharing data allows.
  StepRun(const Program& its_program, std::span<const StepId> steps, const Surroundings& surroundings, bool cautious);

  const Program& program;
  const NominalMachine& nominal;
  const Machine reference;
  const bool is_cautious;
  /// Whether a tile may take much of a GPU. A loop's passes cannot be divided if that is not free, so theirs may not.
  const bool may_be_wide;

  /// Whether the step does so little that one worker may as well do all of it.
  [[nodiscard]] bool is_small(const Step& step) const;
  [[nodiscard]] bool may_be_uncut(const Step& step) const { return step.split.empty() || is_small(step); }
  /// Whether the step is a formula that has about so many elements at most, and those are few beside the run's most.
  [[nodiscard]] bool is_side_work(const Step& step, Index elements) const;
  /// The arrays that it reduces into, and whose earlier contents play no part.
  [[nodiscard]] std::set<ArrayId> fresh_totals(StepId id) const;
  /// A group, before it is known what follows it: all that it writes is taken to be needed.
  [[nodiscard]] std::vector<Group> trial_group(std::vector<StepId> steps, const Cut& cut) const;
  /// Of a pass with these steps, and with what the rest of the job needs from it. It is infinite if no tile fits.
  [[nodiscard]] double seconds_of(std::vector<StepId> steps, const Cut& cut) const;

 private:
  [[nodiscard]] bool is_written_before(ArrayId array, StepId step) const;

  const Surroundings& surroundings_;
  std::unordered_map<StepId, std::size_t> places_;
  std::unordered_map<ArrayId, std::size_t> first_writes_;
  Index most_elements_ = 0;
};

/// Steps that may share a pass as far as their accesses and the estimate go. Some of the last may not fit in memory.
class GrowingGroup {
 public:
  GrowingGroup(const StepRun& run, StepId first);

  [[nodiscard]] std::size_t size() const { return members_.size(); }

  /// Takes the first of `ahead`, or gives the reason why not. The others are the steps that follow it.
  std::string offer(std::span<const StepId> ahead);
  /// Whether each longer group fits, up to `size` steps, if that of `known` steps does.
  [[nodiscard]] bool fits(std::size_t known, std::size_t size) const;
  [[nodiscard]] Group first(std::size_t count, std::string why_it_ends) const;

 private:
  struct Member {
    StepId step;
    std::size_t cut;   ///< Of the group that ends with it, in `cuts_`.
    bool is_cut_anew;  ///< A new cut that went through chunks would decode each of them many times.
    bool is_narrowed;  ///< Whether that cut lacks a dim along which one of the steps could be cut.
  };
  /// A reduction whose result is more than every rank should hold.
  struct LargeTotal {
    ArrayId array;
    std::optional<bool> is_across_tiles;
  };
  /// How the group would be cut with one more step.
  struct Joint {
    Cut cut;
    std::vector<LargeTotal> large_totals;
  };

  [[nodiscard]] const Cut& cut() const { return cuts_.back(); }
  [[nodiscard]] std::vector<StepId> steps(std::size_t count) const;
  [[nodiscard]] Joint joint_with(StepId id) const;
  void accept(StepId id, Joint joint);

  [[nodiscard]] bool smallest_tile_fits(std::size_t count) const;
  [[nodiscard]] std::size_t bytes_in_common(const Step& step) const;
  [[nodiscard]] bool is_faster_joined(const Step& step, const Cut& joint) const;
  bool is_worth_whole_dims(std::span<const StepId> ahead, const Cut& joint);
  [[nodiscard]] std::optional<GrowingGroup> up_to_shared_data(std::span<const StepId> ahead) const;
  [[nodiscard]] bool leaves_enough_tiles(const GrowingGroup& longer) const;
  [[nodiscard]] double seconds() const { return run_.seconds_of(steps(size()), cut()); }

  const StepRun& run_;
  const Program& program_;
  Obstacles obstacles_;
  CommonCut common_;
  std::vector<Member> members_;
  std::vector<Cut> cuts_;
  std::vector<LargeTotal> large_totals_;
  std::set<ArrayId> tiled_;
  std::size_t largest_bytes_ = 0;
  Index most_elements_ = 0;
  bool may_be_uncut_ = true;
  std::vector<StepId> approved_;  // Later steps that the last estimate has taken in.
  int estimates_ = 0;
};

}  // namespace ferry::detail
