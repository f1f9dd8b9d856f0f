#pragma once

#include "batch/combinations.hpp"
#include "cli/arguments.hpp"

namespace ferry {

/// A job file, and those of the `--set` values that it has params for.
struct LoadedFile {
  JobFile file;
  Params overrides;
};

/// Reads the job files, and refuses what is wrong with any of them before the first one runs.
std::vector<LoadedFile> load_job_files(const Arguments& arguments, const World& world);

Status run_command(const Arguments& arguments, const World& world, const Log& log);
Status check_command(const Arguments& arguments, const Log& log);
Status verify_command(const Arguments& arguments, const Log& log);
Status devices_command(const Arguments& arguments, const World& world);
Status submit_command(const Arguments& arguments, const Log& log);

/// The file's first job. A param of `foreach` has its first value or pattern, as written.
Job sample_job(const LoadedFile& loaded);

}  // namespace ferry
