#pragma once

#include <string_view>

namespace ferry {

enum class Verbosity { kSilent, kQuiet, kNormal, kVerbose };

/// What a run tells its user. Every rank but the first is silent, so that each line appears once.
class Log {
 public:
  explicit Log(Verbosity verbosity) : verbosity_(verbosity) {}

  [[nodiscard]] bool shows(Verbosity level) const { return verbosity_ >= level; }
  void warn(std::string_view text) const;
  void info(std::string_view text) const;
  void detail(std::string_view text) const;

 private:
  Verbosity verbosity_;
};

}  // namespace ferry
