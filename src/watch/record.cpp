#include "watch/record.hpp"

#include "batch/side_files.hpp"
#include "system/file.hpp"

namespace ferry::detail {
namespace {

constexpr Index kMostOfEachOutcome = 100;

std::string name_of_scan(const Params& scan) {
  Strings parts;
  for (const auto& [name, value] : scan) parts.push_back(name + "=" + value);
  return join(parts);
}

void replace_file(const fs::path& path, std::string_view text) {
  if (std::error_code missing; fs::exists(path, missing) && !fs::is_regular_file(path, missing))
    return write_file(path, text);
  const fs::path target = true_path(path);
  const fs::path next = target.parent_path() / ("." + target.filename().string() + ".new");
  write_file(next, text);
  rename_file(next, target);
}

}  // namespace

void ServiceRecord::add(const Params& scan, JobReport report, double seconds) {
  using enum JobReport::Outcome;
  const std::string name = name_of_scan(scan);
  warnings_.add(name, std::exchange(report.warnings, {}));
  if (report.outcome == kDone)
    log_.info(fmt::format("ferry: {}: done {} after it arrived", name, format_seconds(seconds)));
  if (report.outcome == kUpToDate) log_.info(fmt::format("ferry: {}: up to date", name));
  if (report.outcome == kFailed) log_.warn(fmt::format("{} failed\n{}", name, report.error));
  if (report.outcome != kStopped)
    ++counts_[report.outcome == kDone ? "done" : report.outcome == kFailed ? "failed" : "up-to-date"];
  report.params = {scan.begin(), scan.end()};
  std::erase_if(latest_, [&](const JobReport& earlier) { return earlier.params == report.params; });
  if (std::ranges::count(latest_, report.outcome, &JobReport::outcome) == kMostOfEachOutcome)
    latest_.erase(std::ranges::find(latest_, report.outcome, &JobReport::outcome));
  latest_.push_back(std::move(report));
  is_stale_ = true;
}

void ServiceRecord::add_wait(const Params& scan, const std::string& cause) const {
  log_.info(fmt::format("ferry: {}: waiting, because {}", name_of_scan(scan), cause));
}

void ServiceRecord::write(Index waiting, Index skipped, bool is_urgent) {
  const Index more = skipped - std::exchange(counts_["skipped"], skipped);
  if (more > 0)
    log_.info(fmt::format("ferry: skipped {} whose outputs are there; --update checks those", counted(more, "scan")));
  is_stale_ |= std::exchange(counts_["waiting"], waiting) != waiting || more > 0;
  if (path_.empty() || !is_stale_ || (!is_urgent && since_written_.seconds() < 0.2)) return;
  try {
    check_may_write_report(path_, replace_);
    replace_file(path_, report_text(latest_, counts_));
    is_stale_ = has_warned_ = false;
  } catch (const Error& error) {
    if (!std::exchange(has_warned_, true)) log_.warn(error.message());
  }
  since_written_.lap();
}

}  // namespace ferry::detail
