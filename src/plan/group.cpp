#include "plan/group.hpp"

#include "plan/growing_group.hpp"

namespace ferry::detail {
namespace {

// A user's step may print or keep a state, and a check may end the run. They keep their order, as if each wrote this.
constexpr ArrayId kEffects = SIZE_MAX;

/// When some steps last used each array. A step must stay after those that write what it uses, or use what it writes.
class LastUses {
 public:
  void add(const Step& step, Index time = 0) {
    for_each_use(step, [&](ArrayId array, bool writes) {
      Times& times = times_[array];
      times.used = std::max(times.used, time);
      if (writes) times.written = std::max(times.written, time);
    });
  }

  /// The last time of a step that this one must follow, or -1.
  [[nodiscard]] Index awaited_by(const Step& step) const {
    Index last = -1;
    if (times_.empty()) return last;
    for_each_use(step, [&](ArrayId array, bool writes) {
      if (const auto found = times_.find(array); found != times_.end())
        last = std::max(last, writes ? found->second.used : found->second.written);
    });
    return last;
  }
  [[nodiscard]] bool precede(const Step& step) const { return awaited_by(step) >= 0; }

 private:
  struct Times {
    Index used = -1;
    Index written = -1;
  };

  template <class Visit>
  static void for_each_use(const Step& step, const Visit& visit) {
    for (const auto* arrays : {&step.tiled, &step.whole, &step.gathered, &step.scalars}) {
      for (const ArrayId array : *arrays) visit(array, false);
    }
    for (const ArrayId array : step.writes) visit(array, true);
    if (step.spec() != nullptr || !step.checks.empty()) visit(kEffects, true);
  }

  std::unordered_map<ArrayId, Times> times_;
};

/// Forms groups in the steps' order, but for small steps that would end a pass. Such a step goes back to the last pass
/// of small steps if it can. Otherwise it waits, and goes just before the pass or just after it.
class Grouper {
 public:
  Grouper(const StepRun& run, std::vector<StepId> steps, bool may_move)
      : run_(run), steps_(std::move(steps)), may_move_(may_move) {}

  std::vector<Group> form() {
    while (next_ < steps_.size()) {
      if (send_back(steps_[next_])) {
        ++next_;
      } else {
        add(next_group());
      }
    }
    std::vector<Group> all;
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      if (!grown_.contains(static_cast<Index>(i))) {
        all.push_back(std::move(groups_[i]));
        continue;
      }
      std::ranges::move(Grouper(run_, std::move(groups_[i].steps), false).form(), std::back_inserter(all));
      all.back().why_it_ends = std::move(groups_[i].why_it_ends);
    }
    all.back().why_it_ends.clear();
    return all;
  }

 private:
  /// A step that has been looked at for the group in hand.
  struct Seen {
    enum class Place { kWithin, kEitherSide, kAfter };
    StepId step;
    Place place;
    std::string why_not_within;
  };
  using Place = Seen::Place;

  /// The steps of the group in hand, and those that wait beside it.
  struct Hand {
    std::vector<Seen> seen;
    LastUses within;
    LastUses either_side;
    LastUses after;
    std::size_t waiting = 0;
  };

  [[nodiscard]] const Step& step_of(StepId id) const { return run_.program.steps[id]; }
  [[nodiscard]] bool is_movable(StepId id) const { return may_move_ && run_.is_small(step_of(id)); }

  void add(Group group) {
    const Index index = std::ssize(groups_);
    for (const StepId id : group.steps) {
      if (may_move_) earlier_.add(step_of(id), index);
    }
    if (std::ranges::all_of(group.steps, [&](StepId id) { return run_.may_be_uncut(step_of(id)); }))
      last_small_ = index;
    groups_.push_back(std::move(group));
  }

  bool send_back(StepId id) {
    if (!is_movable(id) || last_small_ < 0 || earlier_.awaited_by(step_of(id)) > last_small_) return false;
    groups_[static_cast<std::size_t>(last_small_)].steps.push_back(id);
    earlier_.add(step_of(id), last_small_);
    grown_.insert(last_small_);
    return true;
  }

  // The steps that may go on either side of the group in hand get a pass before it.
  void put_before(Hand& hand) {
    Group group{.why_it_ends = fmt::format("{} is better cut in its own way", step_of(hand.seen.front().step).label)};
    for (const Seen& seen : hand.seen) {
      if (seen.place == Place::kEitherSide) group.steps.push_back(seen.step);
    }
    std::erase_if(hand.seen, [](const Seen& seen) { return seen.place == Place::kEitherSide; });
    hand.either_side = {};
    hand.waiting -= group.steps.size();
    grown_.insert(std::ssize(groups_));
    add(std::move(group));
  }

  // False if the step has to end the pass.
  bool move_aside(StepId id, const std::string& reason, Hand& hand) {
    constexpr std::size_t kMostWaiting = 64;  // Those that wait are looked at again.
    if (!is_movable(id) || hand.waiting == kMostWaiting) return false;
    const Step& step = step_of(id);
    const bool is_independent = !hand.within.precede(step) && !hand.after.precede(step);
    if (is_independent && !hand.either_side.precede(step) && send_back(id)) return true;
    // Later steps may count on what a check has shown, so it is never put off.
    if (!is_independent && !step.checks.empty()) return false;
    hand.seen.push_back({id, is_independent ? Place::kEitherSide : Place::kAfter, reason});
    (is_independent ? hand.either_side : hand.after).add(step);
    ++hand.waiting;
    if (!step.checks.empty()) put_before(hand);
    return true;
  }

  // Gives the reason if the pass ends before the next step.
  std::string take_next(GrowingGroup& group, Hand& hand) {
    const StepId id = steps_[next_];
    const Step& step = step_of(id);
    if (!is_movable(id) && hand.either_side.precede(step) && !hand.after.precede(step)) put_before(hand);
    const bool must_wait = hand.either_side.precede(step) || hand.after.precede(step);
    std::string reason = must_wait ? fmt::format("{} must follow steps that are cut in another way", step.label)
                                   : group.offer(std::span(steps_).subspan(next_));
    if (reason.empty()) {
      hand.seen.push_back({id, Place::kWithin, {}});
      if (may_move_) hand.within.add(step);
    } else if (!move_aside(id, reason, hand)) {
      return reason;
    }
    ++next_;
    return {};
  }

  // Whether a group fits takes as long to tell as the group is, so that is asked each time that it has doubled.
  Group next_group() {
    constexpr std::size_t kFirstTried = 8;
    const StepId first = steps_[next_++];
    GrowingGroup group(run_, first);
    Hand hand{{{first, Place::kWithin, {}}}};
    if (may_move_) hand.within.add(step_of(first));
    std::size_t fitting = 1;
    std::string reason;
    while (reason.empty() && next_ < steps_.size() && fitting == group.size()) {
      const std::size_t wanted = std::max(kFirstTried, 2 * fitting);
      while (reason.empty() && next_ < steps_.size() && group.size() < wanted) reason = take_next(group, hand);
      if (group.fits(fitting, group.size())) fitting = group.size();
    }
    for (std::size_t too_many = group.size(); too_many > fitting + 1;) {
      const std::size_t middle = (fitting + too_many) / 2;
      (group.fits(fitting, middle) ? fitting : too_many) = middle;
    }

    // What has not been taken is next, in its order, and the first of it is why the pass ends.
    for (std::size_t within = group.size(); !hand.seen.empty(); hand.seen.pop_back()) {
      const Seen& seen = hand.seen.back();
      if (seen.place == Place::kWithin && within-- <= fitting) continue;
      steps_[--next_] = seen.step;
      reason = seen.place == Place::kWithin
                   ? fmt::format("a tile would not fit in memory with {} too", step_of(seen.step).label)
                   : seen.why_not_within;
    }
    return group.first(fitting, std::move(reason));
  }

  const StepRun& run_;
  std::vector<StepId> steps_;
  std::size_t next_ = 0;
  bool may_move_;
  std::vector<Group> groups_;
  LastUses earlier_;       // By the groups' numbers.
  Index last_small_ = -1;  // The last group whose steps may all be uncut.
  std::set<Index> grown_;  // The groups that were given steps without being asked, and must be formed again.
};

std::vector<Group> groups_of(const Program& program, const std::vector<StepId>& steps, const Surroundings& surroundings,
                             bool is_cautious) {
  return Grouper(StepRun(program, steps, surroundings, is_cautious), steps, !is_cautious).form();
}

// A loop's tiles can stay on their devices only if its passes are all cut alike.
bool has_one_cut(const Program& program, const std::vector<Group>& groups) {
  const auto may_be_cut = [&](StepId id) { return !program.steps[id].split.empty(); };
  return std::ranges::count_if(groups,
                               [&](const Group& group) { return std::ranges::any_of(group.steps, may_be_cut); }) <= 1;
}

}  // namespace

std::vector<Group> form_groups(const Program& program, const std::vector<StepId>& steps,
                               const Surroundings& surroundings) {
  std::vector<Group> groups = groups_of(program, steps, surroundings, false);
  if (!surroundings.is_loop_body || has_one_cut(program, groups)) return groups;
  return groups_of(program, steps, surroundings, true);
}

std::vector<Group> form_narrow_groups(const Program& program, const std::vector<StepId>& steps,
                                      const Surroundings& surroundings) {
  return groups_of(program, steps, surroundings, true);
}

void note_futures(const Program& program, const Futures& futures, Group& group) {
  for (const auto& [id, future] : futures) {
    if (future.is_read) group.read_later.insert(group.read_later.end(), id);
    if (!future.is_written && program.arrays[id].spec.role == Role::kOutput) group.final.insert(id);
  }
}

bool uses_own_totals(const Program& program, const std::vector<StepId>& steps) {
  std::set<ArrayId> totals;
  for (const StepId id : steps) {
    const Step& step = program.steps[id];
    if (std::ranges::any_of(step.tiled, [&](ArrayId array) { return totals.contains(array); })) return true;
    for (const auto& total : step.reduce) totals.insert(total.first);
  }
  return false;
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
