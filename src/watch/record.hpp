#pragma once

#include "batch/warnings.hpp"
#include "job/params.hpp"
#include "run/report.hpp"
#include "session/options.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {

/// What a service tells its user: a line for each scan, and the report.
class ServiceRecord {
 public:
  /// `path` is empty for no report.
  ServiceRecord(const Log& log, std::string path, Replace replace)
      : log_(log), path_(std::move(path)), replace_(replace), warnings_(log) {}

  void add(const Params& scan, JobReport report, double seconds);
  void add_wait(const Params& scan, const std::string& cause) const;
  /// Replaces the report if it is out of date. Unless `is_urgent`, it does so only a few times in a second.
  void write(Index waiting, Index skipped, bool is_urgent);

 private:
  const Log& log_;
  std::string path_;
  Replace replace_;
  BatchWarnings warnings_;
  std::vector<JobReport> latest_;
  std::map<std::string, Index> counts_{{"done", 0}, {"up-to-date", 0}, {"failed", 0}, {"waiting", 0}, {"skipped", 0}};
  bool is_stale_ = true;
  bool has_warned_ = false;
  Stopwatch since_written_;
};

}  // namespace ferry::detail
