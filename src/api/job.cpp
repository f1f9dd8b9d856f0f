#include "ferry/job.hpp"

#include "api/state.hpp"
#include "batch/run_files.hpp"
#include "cluster/host.hpp"
#include "trace/trace.hpp"

namespace ferry {
namespace detail {
namespace {

RunRequest request_of(const std::string& path, const JobOptions& given) {
  RunRequest request{
      .jobs = {path}, .overrides = {given.set.begin(), given.set.end()}, .report = given.report, .trace = given.trace};
  Options& options = request.options;
  if (given.device != "auto" && given.device != "cuda" && given.device != "cpu")
    refuse({}, "'device' is auto, cuda or cpu, not '{}'", given.device);
  if (given.streams < 0 || given.streams > 256 || given.threads < 0 || given.threads > 4096)
    refuse({}, "'streams' is from 0 to 256, and 'threads' from 0 to 4096");
  options.device = given.device == "auto"  ? DeviceChoice::kAuto
                   : given.device == "cpu" ? DeviceChoice::kCpu
                                           : DeviceChoice::kCuda;
  for (const auto& [dim, length] : given.tile)
    options.tile.emplace_back(Name{dim}, parse_expr(std::to_string(length), {}));
  if (given.streams > 0) options.streams = given.streams;
  if (given.threads > 0) options.threads = given.threads;
  if (given.memory > 0) options.memory = given.memory;
  if (!given.scratch.empty()) options.scratch = given.scratch;
  options.replace = replace_for(given.overwrite, given.update);
  request.in_detail = true;
  return request;
}

/// A rank moves to the cores near its GPU. The caller's thread goes back afterwards.
struct KeptCores {
  Cores cores = allowed_cores();
  ~KeptCores() {
    try {
      bind_to(cores);
    } catch (const Error& error) {
      library_log().warn(error.message());
    }
  }
};

}  // namespace
}  // namespace detail

std::vector<JobResult> run_job(const std::string& path, const JobOptions& options) {
  detail::trace::follow_environment();
  const detail::World world = options.communicator ? detail::World(*options.communicator) : detail::World();
  const detail::KeptCores kept;
  detail::RunRequest request;
  world.agree([&] { request = detail::request_of(path, options); });
  const detail::Log silent(detail::Verbosity::kSilent);
  std::vector<detail::JobReport> reports;
  detail::abort_on_lone_failure(
      world, [&] { reports = detail::run_files(request, world, world.is_first() ? detail::library_log() : silent); });
  std::vector<JobResult> results;
  results.reserve(reports.size());
  for (const detail::JobReport& report : reports) {
    results.push_back({report.name, report.params, report.outcome == detail::JobReport::Outcome::kUpToDate,
                       report.seconds, report.total().tiles, report.tiles_resumed});
  }
  return results;
}

}  // namespace ferry
