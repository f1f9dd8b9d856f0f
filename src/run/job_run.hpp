// One job on its way from its text to its report. run_job.cpp has the order of things, and the other files named here
// have the parts.
#pragma once

#include "engine/engine.hpp"
#include "promise/promise_tests.hpp"
#include "run/encoded_outputs.hpp"
#include "run/memory_outputs.hpp"
#include "run/prepare.hpp"
#include "run/run_job.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {

/// All ranks use it together.
class JobRun {
 public:
  using Found = std::map<Preliminary::Key, Preliminary::Result>;

  JobRun(const Session& session, CancelToken cancel, JobReport& report, KeptCode* kept, Found found = {})
      : session_(session),
        cancel_(std::move(cancel)),
        world_(session.world()),
        log_(session.log()),
        report_(report),
        kept_(kept),
        found_(std::move(found)) {}

  bool run(const Job& job, std::size_t most_bytes);
  [[nodiscard]] double seconds() const;

 private:
  // False if earlier runs have done some of the work, or all.
  bool run_planned(const Job& job);
  void note_output_files();

  // In job_resuming.cpp.

  Lease::State take_lease(const Job& job);
  [[nodiscard]] std::string device_name() const;
  // Sets `start_`, and the plan that goes on from there. Gives nothing if no earlier work is kept.
  std::optional<Checkpoint> resume();

  // In job_preparation.cpp.

  void prepare_job(const Job& job);
  void plan_job();
  void warn_of_plan() const;
  // Each is a job with an output of its own, so it is resumed or skipped like any other. True if one had work to do.
  bool run_preliminaries(const Job& job);

  // In late_corrections.cpp.

  [[nodiscard]] std::string until_key() const;
  // True if one of them concerns the work that is there, which the lease must then judge again.
  bool finds_late_corrections(const Job& job, Lease::State state, bool has_until);
  // Runs the job, and throws its results away, until each step has been tested. Nothing says how an earlier ferry cut
  // it, so every split dim counts.
  bool keeps_promises(const Job& job);

  // In job_execution.cpp.

  [[nodiscard]] PromiseTests promise_tests(bool tests_uncut_dims = false) const;
  void execute(const std::optional<Checkpoint>& resumed);
  // For the outputs that have no file.
  void execute_in_memory();
  void run_unsaved(MemoryOutputs& memory, const Engine::Inspector& inspector);
  void note_marked_values(const EncodedOutputs& encoded);
  void report_ranks(const Engine& engine);

  const Session& session_;
  CancelToken cancel_;
  const World& world_;
  const Log& log_;
  JobReport& report_;
  KeptCode* kept_;
  Found found_;
  Stopwatch stopwatch_;
  PreparedJob prepared_;
  Plan plan_;
  std::optional<LoadedProgram> loaded_;
  std::optional<Lease> lease_;
  Checkpoint start_;
};

}  // namespace ferry::detail
