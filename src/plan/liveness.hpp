// Which arrays are still wanted at each point of a program. It takes one sweep from the end, and keeps for each step
// only what concerns that step's own arrays.
#pragma once

#include "program/program.hpp"

namespace ferry::detail {

/// What the rest of the job does with an array. A write may be partial, so unless it covers the array, it reads it.
struct Future {
  bool is_read = false;
  bool is_written = false;
};
using Futures = std::map<ArrayId, Future>;

class Liveness {
 public:
  /// Of the arrays that a loop uses.
  struct AroundLoop {
    Futures before;
    Futures after;
  };

  /// It borrows the program.
  explicit Liveness(const Program& program);

  /// Of the arrays that some consecutive steps use, after the last of those steps.
  [[nodiscard]] Futures after(const std::vector<StepId>& steps) const;
  [[nodiscard]] const AroundLoop& around(const Repeat& repeat) const { return loops_.at(&repeat); }
  /// Notes that some consecutive steps will run in another order, in which no write has passed a use of its array.
  void reorder(const std::vector<StepId>& before, const std::vector<StepId>& now);

 private:
  void sweep(StepId id);
  void sweep(const std::vector<Statement>& statements);
  void sweep(const Repeat& repeat);

  const Program& program_;
  std::vector<Future> now_;
  std::vector<std::pair<ArrayId, Future>> uses_;
  std::vector<std::pair<std::size_t, std::size_t>> uses_of_step_;  ///< Each step's range of those.
  std::map<const Repeat*, AroundLoop> loops_;
};

}  // namespace ferry::detail
