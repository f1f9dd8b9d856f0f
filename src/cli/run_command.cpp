#include <fcntl.h>

#include "cli/commands.hpp"
#include "core/stopwatch.hpp"
#include "run/prepare.hpp"
#include "run/run_job.hpp"

namespace ferry {
namespace {

// Before the run, so that a mistake here does not cost its figures, or a data file.
void check_report_path(const std::string& path, const std::vector<Job>& jobs) {
  for (const Job& job : jobs) {
    bool is_used = true_path(job.path) == true_path(path);
    for (const ArraySpec& array : job.arrays)
      is_used = is_used || (!array.file.value.empty() && true_path(array.file.value) == true_path(path));
    if (is_used) refuse({}, "--report {} would replace a file of the job '{}'", path, job.name);
  }
  blame({}, [&] {
    make_folders(fs::path(path).parent_path());
    const File writable(path, O_WRONLY | O_CREAT);
  });
}

}  // namespace

Status run_command(const Arguments& arguments, const World& world, const Log& log) {
  std::vector<Job> jobs = load_jobs(arguments, world);
  const Session session(world, arguments.options, log);
  const bool reports_here = world.is_first() && !arguments.report.empty();
  world.agree([&] {
    if (reports_here) check_report_path(arguments.report, jobs);
  });

  std::vector<JobReport> reports;
  const auto write_report = [&] {
    world.agree([&] {
      if (reports_here) write_file(arguments.report, to_json(reports));
    });
  };
  for (Job& job : jobs) {
    log.info(fmt::format("ferry: {} on {}", job.name, session.describe()));
    if (reports.empty()) session.warn_if_pinned();
    const Stopwatch stopwatch;
    try {
      run_job(std::move(job), session, reports.emplace_back());
    } catch (const SharedError& error) {
      reports.back().error = error.str();
      reports.back().seconds = stopwatch.seconds();
      write_report();
      throw;
    }
  }
  write_report();
  return Status::kDone;
}

}  // namespace ferry
