#pragma once

#include "engine/progress.hpp"
#include "engine/sweeps.hpp"
#include "pipeline/pipeline.hpp"
#include "store/array_versions.hpp"

namespace ferry::detail {

/// Carries out the plan of one segment, stage by stage. All ranks use it together.
class Engine {
 public:
  /// Without a `checkpointer` nothing is saved. With a `start` that has a position, it goes on from there. It borrows
  /// `versions`, which outlast a job's segments.
  Engine(const Plan& plan, const LoadedProgram& loaded, const Session& session, ArrayVersions& versions,
         CancelToken cancel, Checkpointer* checkpointer = nullptr, const RunState& start = {});

  struct Inspector {
    /// Sees the arrays' contents before a pass starts. False if it was cancelled, and the pass must not run.
    std::function<bool(const Pass&, const std::vector<SourcePtr>&, const ResidentArrays*)> before;
    /// Whether its next call needs all ranks together.
    std::function<bool(const Pass&)> is_due;
  };

  /// When it returns from a last segment, every output's data has been written.
  void run(Inspector inspector);
  [[nodiscard]] const Statistics& statistics() const { return statistics_; }

 private:
  /// Adds what a pipeline has done in the pass under way.
  void take(const Statistics& statistics);
  /// Goes a level deeper, to the first index there or to the one at which the earlier run stopped.
  void descend();
  void run(const std::vector<Stage>& stages);
  void skip(const Stage& stage);
  void run(const Loop& loop);
  void run_resident(const Loop& loop);
  [[nodiscard]] bool is_met(const Loop& loop) const;
  /// Whether another round follows. If the rounds have run out before `until` holds, it saves the work and throws.
  bool goes_on(const Loop& loop, const std::function<void()>& save);
  /// Before the round that would come next.
  void checkpoint_round(const Loop& loop);
  /// Any thread may ask.
  [[nodiscard]] bool wants_checkpoint() const;
  [[nodiscard]] bool checkpoint_is_due() const;
  /// Then it stops the run if that is cancelled.
  void checkpoint(const Shape& position, const Pass& pass, PassResults& results);

  /// On whichever ranks are free, with pauses for checkpoints.
  void stream(const Pass& pass);
  /// Each tile on its own rank. `pipeline` is made if it is null, and kept for the next round. With `is_together`, all
  /// ranks meet afterwards.
  void run_in_place(const Pass& pass, std::unique_ptr<Pipeline>& pipeline, ResidentArrays& resident, Sweeps& sweeps,
                    bool is_together);

  const Program& program_;
  const Plan& plan_;
  const LoadedProgram& loaded_;
  const Session& session_;
  const World& world_;
  ArrayVersions& versions_;
  SkippedWork skipped_;
  CancelToken cancel_;
  Checkpointer* checkpointer_;
  Inspector inspector_;
  Shape position_;   // As in a RunState.
  Shape resume_at_;  // Empty once it has been reached.
  Progress progress_;
  Statistics statistics_;
};

/// Throws on all ranks if any of them is cancelled.
void stop_if_cancelled(const World& world, const CancelToken& cancel, bool is_saved);

}  // namespace ferry::detail
