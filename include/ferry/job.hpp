#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/dtype.hpp"
#include "ferry/error.hpp"

namespace ferry {

/// The flags of `ferry run`. Zero or empty leaves the choice to ferry.
struct JobOptions {
  std::map<std::string, std::string> set = {};
  std::string device = "auto";  ///< Or `cuda`, `cpu`.
  std::map<std::string, Index> tile = {};
  int streams = 0;
  int threads = 0;
  std::size_t memory = 0;
  std::string scratch = {};
  bool overwrite = false;
  bool update = false;
  std::string report = {};
  std::string trace = {};
  /// The ranks to run on, as `MPI_Comm_c2f` gives them. All of them make the call, and MPI must have been started with
  /// MPI_THREAD_MULTIPLE. Without it the job runs in this process alone.
  std::optional<int> communicator = {};
};

struct JobResult {
  std::string name;
  std::map<std::string, std::string> params;  ///< Of a combination of a `foreach`.
  bool was_up_to_date = false;
  double seconds = 0;
  Index tiles = 0;
  Index tiles_resumed = 0;
};

/// Runs a job file. It gives one result, or on the first rank one for each combination of a `foreach`. A failure is
/// thrown on every rank. It catches no signal.
std::vector<JobResult> run_job(const std::string& path, const JobOptions& options = {});

}  // namespace ferry
