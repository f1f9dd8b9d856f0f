#pragma once

#include <string>

#include "job/job.hpp"
#include "job/params.hpp"
#include "job/shown_names.hpp"

namespace ferry::detail {

/// A job that a program has built. It has never been text, so the limits of a job file do not apply to it.
struct BuiltJob {
  Node document;  ///< As a job file's, without `steps`.
  std::vector<ComputeSpec> steps;
  Strings record;  ///< The steps as a job file would have them. They go into outputs' provenance, and are never parsed.
  ShownNames shown;
};

/// A job file, before its params have values.
class JobFile {
 public:
  /// `path` names it in errors. `environment` gives its `$VARIABLES`. With `memory`, outputs need no files.
  JobFile(const std::string& text, std::string path, const std::string& environment = whole_environment(),
          std::optional<HostArrays> memory = {});
  JobFile(std::shared_ptr<const BuiltJob> built, std::string path, std::optional<HostArrays> memory);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The names in `params` and in `foreach`.
  [[nodiscard]] Strings declared_params() const;
  /// Each param of `foreach` with its values or file patterns. One that `overrides` sets has just that value.
  [[nodiscard]] Entries<std::vector<Name>> foreach (const Params& overrides) const;
  /// `overrides` are the values of `--set`, and one for each param of `foreach`.
  [[nodiscard]] Job job(const Params& overrides) const;

 private:
  std::string path_;
  std::shared_ptr<const Node> root_;
  Params variables_;
  std::optional<HostArrays> memory_;
  std::shared_ptr<const BuiltJob> built_;
};

inline Job parse_job(const std::string& text, const std::string& path, const Params& overrides = {}) {
  return JobFile(text, path).job(overrides);
}

/// The text of a job file, refused unread if it is too large.
std::string read_job_file(const std::string& path);

}  // namespace ferry::detail
