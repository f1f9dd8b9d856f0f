// `ferry run`, for the program and for the library.
#pragma once

#include "batch/run_batch.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {

struct RunRequest {
  Strings jobs;
  Params overrides;
  Options options;
  BatchPart part;
  std::string report;
  std::string trace;
  CancelToken cancel;
  bool in_detail = false;  ///< Whether every combination's report is wanted even without a file for it.

  // From a program that calls ferry.
  std::optional<std::string> job_text;    ///< Of the one job, which then has no file.
  std::shared_ptr<const BuiltJob> built;  ///< Or that job itself, which every rank has built.
  std::optional<HostArrays> memory;
  std::shared_ptr<const Equipment> equipment;  ///< That of an earlier run.
};

/// A job file, and those of the `--set` values that it has params for.
struct LoadedFile {
  JobFile file;
  Params overrides;
  std::string text;
};

/// Reads the job files, and refuses what is wrong with any of them before the first one runs.
std::vector<LoadedFile> load_job_files(const RunRequest& request, const World& world);
/// The file's first job. A param of `foreach` has its first value or pattern, as written.
Job sample_job(const LoadedFile& loaded);

/// Runs the jobs in order, and writes the report and the trace, also after a failure. All ranks call it together.
std::vector<JobReport> run_files(const RunRequest& request, const World& world, const Log& log);

/// Runs `body`. If this rank alone fails, it ends all ranks, since the others would wait for it for ever.
void abort_on_lone_failure(const World& world, const std::function<void()>& body);

}  // namespace ferry::detail
