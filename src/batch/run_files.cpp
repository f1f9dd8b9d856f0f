#include "batch/run_files.hpp"

#include "batch/side_files.hpp"
#include "formats/hdf5/plugins.hpp"
#include "run/run_job.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {

std::vector<JobReport> run_files(const RunRequest& request, const World& world, const Log& log) {
  const std::shared_ptr<void> withdrawal(nullptr, [](void*) { h5::withdraw_decoders(); });
  const std::vector<LoadedFile> files = load_job_files(request, world);
  const Session session(
      world, request.options, log,
      request.equipment ? *request.equipment : Equipment(world, request.options, /*in_background=*/true));
  world.agree([&] {
    if (!world.is_first()) return;
    check_side_files(request, files);
    if (!request.report.empty()) write_file(request.report, "");  // An earlier one must not pass for this run's.
  });
  std::optional<trace::Recording> recording;  // Just after the ranks have met, so their clocks need not agree.
  if (!request.trace.empty()) recording.emplace();

  std::vector<JobReport> reports;
  const auto write_side_files = [&] {
    world.agree([&] {
      if (!world.is_first() || request.report.empty()) return;
      check_may_write_report(request.report, request.options.replace);
      write_file(request.report, report_text(reports));
    });
    if (recording) write_trace(*recording, request, session);
  };
  try {
    for (const LoadedFile& loaded : files) {
      // Only now, so that a pattern sees the outputs of earlier jobs.
      const Combinations combinations(loaded.file, loaded.overrides, world);
      const Job& job = combinations.first();
      log.info(fmt::format("ferry: {} on {}", job.name, session.describe()));
      if (&loaded == files.data()) session.warn_if_pinned();
      if (combinations.is_batch()) {
        session.wait_for_device();
        run_batch(combinations, request.part, session, request.cancel, request.in_detail || !request.report.empty(),
                  reports);
      } else if (request.part.index == 0) {
        run_job(job, session, request.cancel, reports.emplace_back());
      }
    }
  } catch (const SharedError&) {
    write_side_files();
    throw;
  }
  write_side_files();
  return reports;
}

void abort_on_lone_failure(const World& world, const std::function<void()>& body) {
  try {
    body();
  } catch (const SharedError&) {
    throw;
  } catch (...) {
    const Error error = current_error();
    if (world.size() > 1) fmt::print(stderr, "{}\n", error.str());
    world.abort(error.status());
    throw Error(error);
  }
}

}  // namespace ferry::detail
