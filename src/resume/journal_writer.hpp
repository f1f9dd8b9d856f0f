#pragma once

#include "resume/outputs.hpp"
#include "store/run_state.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {

/// Checkpoints a job in the journal beside its outputs.
class JournalWriter final : public Checkpointer {
 public:
  /// `lease` is the first rank's. `start` has the settings, and whatever an earlier run has done.
  JournalWriter(const World& world, Outputs& outputs, Lease* lease, Checkpoint start, CancelToken cancel);

  [[nodiscard]] bool has_progressed() const { return has_progressed_; }

  /// Of the segment that later checkpoints are in.
  void set_plan(PlanRecord plan) { checkpoint_.plan = std::move(plan); }

  [[nodiscard]] bool is_due() const override { return since_checkpoint_.seconds() >= interval_; }
  void record(const RunState& state, double copy_seconds) override;
  /// Encodes the chunks that no tile held whole, with checkpoints. Then it notes that everything is done, if there is a
  /// journal that says otherwise.
  void finish(const RunState& state) override;

 private:
  void append(const RunState& state);

  const World& world_;
  Outputs& outputs_;
  Lease* lease_;
  Checkpoint checkpoint_;
  CancelToken cancel_;
  bool has_journal_;
  bool has_progressed_ = false;
  double least_interval_;
  double interval_;
  Stopwatch since_checkpoint_;
};

}  // namespace ferry::detail
