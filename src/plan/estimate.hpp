// The planner's cost model: the work of a pass, counted from its tiles, and so its time. Whatever the planner chooses
// among, it ranks by this.
#pragma once

#include "cost/work.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// For all ranks together. It leaves out what no cut changes: the steps' arithmetic, and reading the arrays that a
/// rank holds whole.
struct Estimate {
  Work work;
  double seconds = 0;  ///< Of that work.
  double waiting = 0;  ///< What is lost on top of that if there is room for only one tile at a time.
  /// For each array, the seconds that go on short runs and on work that is done again.
  std::map<ArrayId, double> waste;

  [[nodiscard]] double elapsed() const { return seconds + waiting; }
  void add(const Estimate& other, double times);
  /// Whether so much of the time is waste that looking for another candidate is worth the planner's own time.
  [[nodiscard]] bool is_wasteful() const;
};

/// Of a pass that has been sized.
Estimate estimate_of(const Program& program, const Pass& pass, const Machine& machine);
Estimate estimate_of(const Program& program, const Plan& plan);

/// What two steps in different passes pay for the bytes that they have in common: those are stored, and loaded again.
Work work_between_passes(std::size_t bytes, const MachineProfile& profile);
/// What steps with so many bytes pay if they lose a dim of their cut, so that their tiles are larger than suits them.
double seconds_of_a_narrower_cut(std::size_t bytes, const MachineProfile& profile);

// Estimates are rough, so a candidate replaces the usual choice only if it saves a clear share of the time.
inline constexpr double kMarginOfTiles = 0.2;
/// A re-cut is judged on the whole job, which it changes less.
inline constexpr double kMarginOfRecuts = 0.125;
/// No user would miss less.
inline constexpr double kNoticeableSeconds = 0.02;

inline bool is_clearly_faster(double candidate, double usual, double margin) {
  return candidate < (1 - margin) * usual;
}

}  // namespace ferry::detail
