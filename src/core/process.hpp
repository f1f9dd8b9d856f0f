#pragma once

#include <optional>
#include <string>

#include "core/file.hpp"
#include "core/text.hpp"

namespace ferry {

struct ProcessResult {
  bool ok = false;
  std::string output;  ///< Standard output and standard error together.
};

/// Runs a program, without a shell, and waits for it. Its messages are in English.
ProcessResult run_process(const Strings& command);

/// Where `name` is along PATH; `name` itself if it has a slash.
std::optional<fs::path> find_program(const std::string& name);

}  // namespace ferry
