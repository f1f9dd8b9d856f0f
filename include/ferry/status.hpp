#pragma once

namespace ferry {

/// How a command ended. The values are the exit statuses of the `ferry` program.
enum class Status {
  kDone = 0,
  kFailed = 1,    ///< Something failed while running, or `ferry verify` found a fault.
  kBadInput = 2,  ///< The command line, job, kernel or input is wrong. Nothing was written.
  kStopped = 75,  ///< Stopped by a signal. The same command again resumes the work.
};

}  // namespace ferry
