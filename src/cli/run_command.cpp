#include <fcntl.h>

#include "cli/commands.hpp"
#include "run/run_job.hpp"

namespace ferry {
namespace {

// Before the run, so that a mistake here does not cost its figures, or a data file.
void check_report_path(const std::string& path, const std::vector<LoadedFile>& files) {
  for (const LoadedFile& loaded : files) {
    const Job job = sample_job(loaded);
    bool is_used = true_path(job.path) == true_path(path);
    for (const ArraySpec& array : job.arrays)
      is_used = is_used || (!array.file.value.empty() && true_path(array.file.value) == true_path(path));
    if (is_used) refuse({}, "--report {} would replace a file of the job '{}'", path, job.name);
  }
  blame({}, [&] {
    make_folders(fs::path(path).parent_path());
    const File writable(path, O_WRONLY | O_CREAT | O_TRUNC);
  });
}

}  // namespace

Status run_command(const Arguments& arguments, const World& world, const Log& log) {
  const std::vector<LoadedFile> files = load_job_files(arguments, world);
  const Session session(world, arguments.options, log);
  const bool reports_here = world.is_first() && !arguments.report.empty();
  world.agree([&] {
    if (reports_here) check_report_path(arguments.report, files);
  });

  std::vector<JobReport> reports;
  const auto write_report = [&] {
    world.agree([&] {
      if (reports_here) write_file(arguments.report, to_json(reports));
    });
  };
  try {
    for (const LoadedFile& loaded : files) {
      const Combinations combinations(loaded.file, loaded.overrides,
                                      world);  // Now, so that a pattern sees earlier outputs.
      Job job = combinations.job(0);
      log.info(fmt::format("ferry: {} on {}", job.name, session.describe()));
      if (&loaded == files.data()) session.warn_if_pinned();
      if (combinations.is_batch()) {
        run_batch(combinations, arguments.part, session, !arguments.report.empty(), reports);
      } else if (arguments.part.index == 0) {
        run_job(std::move(job), session, reports.emplace_back());
      }
    }
  } catch (const SharedError&) {
    write_report();
    throw;
  }
  write_report();
  return Status::kDone;
}

}  // namespace ferry
