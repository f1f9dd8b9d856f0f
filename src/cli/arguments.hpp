#pragma once

#include <optional>

#include "batch/run_files.hpp"
#include "session/options.hpp"
#include "show/show.hpp"
#include "system/log.hpp"
#include "tune/options.hpp"
#include "watch/options.hpp"

namespace ferry::detail {

enum class Command { kRun, kCheck, kVerify, kDevices, kInit, kShow, kSubmit, kTune, kWatch };

struct Arguments : RunRequest {
  Command command = Command::kRun;
  std::string text;  ///< Help or the version, to print in place of running a command.
  std::string data_file;
  Verbosity verbosity = Verbosity::kNormal;
  std::string arch;
  int ranks = 1;
  bool json = false;
  bool libraries = false;
  bool has_any_memory = false;   ///< For a check of a machine that is elsewhere.
  bool is_arch_a_guess = false;  ///< So that its limits say nothing.
  /// For the check of `submit`: whether the job will run on one rank, with the memory and the card that are planned
  /// for.
  bool is_machine_known = false;

  tune::TuneOptions tune;
  ShowRequest show;
  WatchOptions watch;

  // Of `submit`.
  Strings for_run;  ///< What it passes on.
  bool dry_run = false;
  bool wait = false;
  bool watches = false;
  int array_tasks = 0;
};

/// Refuses a command line that is wrong.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace ferry::detail
