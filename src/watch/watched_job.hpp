#pragma once

#include "batch/run_files.hpp"
#include "session/build_steps.hpp"

namespace ferry::detail {

/// A job file that may be edited while it is in use, and the last version of it that has worked. Every rank has one.
class WatchedJob {
 public:
  /// Refuses a job that is wrong, and compiles its kernels. All ranks construct it together.
  WatchedJob(const LoadedFile& loaded, const Session& session, const Log& log, CancelToken cancel);

  [[nodiscard]] const Entries<std::vector<Name>>& patterns() const { return patterns_; }
  /// The job for a scan: the latest, and then the last that has worked if that is another.
  [[nodiscard]] Job job(const Params& scan) const { return job_of(latest_, scan); }
  [[nodiscard]] std::optional<Job> earlier_job(const Params& scan) const;
  /// `text` with a scan's params in it.
  [[nodiscard]] std::string expanded(const std::string& text, const Job& job) const;

  enum class Edit { kNone, kUnderWay, kSaved };
  /// For the first rank. An edit of the job or of a kernel is saved once it is the same in two calls running.
  Edit poll();

  // All ranks call these together.
  /// After a saved edit. False if that is wrong, which it says.
  bool take_edit();
  /// The report says how it went.
  void run(const Params& scan, JobReport& report);

 private:
  struct Version {
    std::string text;
    JobFile file;
    KeptCode code;
  };

  [[nodiscard]] Job job_of(const Version& version, const Params& scan) const;
  /// Refuses what can be seen to be wrong without a scan.
  void check(Version& version, bool is_edit);
  [[nodiscard]] std::string stamp() const;
  bool attempt(Version& version, const Params& scan, JobReport& report);
  void say_edit_is_wrong(const std::string& error);

  const Session& session_;
  const Log& log_;
  CancelToken cancel_;
  Params overrides_;
  std::string environment_;
  Params variables_;
  Version latest_;
  Version proven_;
  Entries<std::vector<Name>> patterns_;
  std::vector<KernelSpec> kernels_;  // Those that need no scan to be built.
  std::string taken_stamp_;
  std::string seen_stamp_;
  std::string last_said_;
};

}  // namespace ferry::detail
