#pragma once

#include <optional>

#include "core/log.hpp"
#include "run/options.hpp"

namespace ferry {

enum class Command { kRun, kCheck, kVerify, kDevices, kInit };

struct Arguments {
  Command command = Command::kRun;
  std::string text;  ///< Help or the version, to print in place of running a command.
  Strings jobs;
  std::string data_file;
  Params overrides;
  Options options;
  Verbosity verbosity = Verbosity::kNormal;
  std::string report;
  std::string arch;
  int ranks = 1;
  bool json = false;
};

/// Refuses a command line that is wrong.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace ferry
