// One job on its way from its text to its report. run_job.cpp has the order of things, and the other files named here
// have the parts.
#pragma once

#include "engine/engine.hpp"
#include "promise/promise_tests.hpp"
#include "resume/journal_writer.hpp"
#include "run/disk_needs.hpp"
#include "run/encoded_outputs.hpp"
#include "run/memory_outputs.hpp"
#include "run/prepare.hpp"
#include "run/run_job.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {

/// All ranks use it together.
class JobRun {
 public:
  JobRun(const Session& session, CancelToken cancel, JobReport& report, KeptCode* kept)
      : session_(session),
        cancel_(std::move(cancel)),
        world_(session.world()),
        log_(session.log()),
        report_(report),
        kept_(kept) {}

  bool run(const Job& job, std::size_t most_bytes);
  [[nodiscard]] double seconds() const;

 private:
  // False if earlier runs have done some of the work, or all.
  bool run_planned(const Job& job);
  void note_output_files();
  // Before anything is made. False if there is no room now, and other jobs that may free some are running.
  bool check_room();
  // Once it is known what earlier runs have left.
  void check_room_for_rest(bool is_resumed);

  // In job_resuming.cpp.

  Lease::State take_lease();
  [[nodiscard]] std::string device_name() const;
  // Sets `start_`, and the plan that goes on from there. Gives nothing if no earlier work is kept.
  std::optional<Checkpoint> resume();
  // Sets the lease's work aside, if it has any, and goes back to the job's start.
  void begin_again(const std::string& why);

  // In job_preparation.cpp.

  void prepare_job(const Job& job);
  // Plans a job of one segment, and of any other finds the mistakes.
  void plan_job();
  void plan_segment();
  void warn_of_plan();
  void note_array_names();

  // In job_segments.cpp. All but the last of these leave the program and the plan as those of some segment.

  [[nodiscard]] bool finds_lengths() const { return outline_ || prepared_.program.is_outline; }
  // Goes to the first segment, or back to it.
  void begin_segments();
  // Goes to the segment where an earlier run stopped. If it cannot, it gives false and is at the first.
  bool reach_segment(const RunState& state);
  // Runs the segments from the present one on, but for the last.
  void run_earlier_segments(ArrayVersions& versions, JournalWriter* journal);
  void prepare_segment();
  void bind_first_segment();

  // In late_corrections.cpp.

  [[nodiscard]] std::string until_key() const;
  // True if one of them concerns the work that is there, which the lease must then judge again.
  bool finds_late_corrections(const Job& job, Lease::State state, bool has_until);
  // Runs the job, and throws its results away, until each step has been tested. Nothing says how an earlier ferry cut
  // it, so every split dim counts.
  bool keeps_promises(const Job& job);

  // In job_execution.cpp.

  // Thrown when a run that only tests the steps has tested the last.
  struct AllTested {};

  [[nodiscard]] fs::path scratch_beside_outputs() const;
  // False if the outputs turn out not to fit the resumed work.
  bool execute(const std::optional<Checkpoint>& resumed);
  // For the outputs that have no file.
  void execute_in_memory();
  void run_segment(ArrayVersions& versions, Checkpointer* checkpointer);
  void note_marked_values(const EncodedOutputs& encoded);
  void report_ranks();

  const Session& session_;
  CancelToken cancel_;
  const World& world_;
  const Log& log_;
  JobReport& report_;
  KeptCode* kept_;
  Stopwatch stopwatch_;
  PrepareOptions options_;
  PreparedJob prepared_;
  std::optional<Program> outline_;  // Once the prepared program has become a segment.
  TrialLength trial_;
  std::optional<SegmentBinder> binder_;
  Plan plan_;
  std::optional<LoadedProgram> loaded_;
  std::optional<Lease> lease_;
  std::optional<DiskNeeds> disk_needs_;  // On the first rank.
  Checkpoint start_;
  RunState resume_at_;  // For the next segment that runs.
  Statistics statistics_;
  TrafficMeter meter_;
  std::set<std::string> warned_of_;
  PromiseTests::TimesCut times_cut_;
  bool only_tests_ = false;
  bool is_beside_others_ = false;
};

}  // namespace ferry::detail
