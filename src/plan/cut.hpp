// The dims along which some steps can all be cut alike.
#pragma once

#include "program/program.hpp"

namespace ferry::detail {

struct Cut {
  std::set<DimId> dims;
  std::vector<Follower> followers;

  bool operator==(const Cut&) const = default;
};

/// The cut of a growing list of steps. Adding one takes no longer when there are many.
class CommonCut {
 public:
  explicit CommonCut(const Program& program) : program_(program) {}

  void add(StepId id);
  /// What adding the step would leave.
  [[nodiscard]] Cut with(StepId id) const;
  [[nodiscard]] const Cut& cut() const { return cut_; }

 private:
  [[nodiscard]] bool allows(const Step& step, DimId dim, const Cut& cut) const;

  const Program& program_;
  std::vector<StepId> steps_;
  std::set<DimId> seen_;
  Cut cut_;
};

Cut common_cut(const Program& program, const std::vector<StepId>& steps);

/// Whether the step is a formula that is cut into the blocks of another's sort or scan, which `leader` counts.
bool takes_blocks_along(const Program& program, const Step& step, DimId leader, const Cut& cut);

/// How far into a tile each written array is wrong after the steps, along `dim`, because they lacked its neighbours.
/// Arrays that are right everywhere may be left out.
std::map<ArrayId, Index> stale_widths(const Program& program, const std::vector<StepId>& steps, DimId dim);

}  // namespace ferry::detail
