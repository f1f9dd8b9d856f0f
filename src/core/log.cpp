#include "core/log.hpp"

#include <fmt/core.h>

#include <cstdio>

namespace ferry {

void Log::warn(std::string_view text) const {
  if (shows(Verbosity::kQuiet)) fmt::print(stderr, "ferry: warning: {}\n", text);
}

void Log::info(std::string_view text) const {
  if (!shows(Verbosity::kNormal)) return;
  fmt::print("{}\n", text);
  std::fflush(stdout);
}

void Log::detail(std::string_view text) const {
  if (shows(Verbosity::kVerbose)) info(text);
}

}  // namespace ferry
