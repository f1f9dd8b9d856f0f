#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ferry::detail::tune {

/// The flags of `ferry tune`.
/// Without a timeout, a variant is given at least this many seconds.
inline constexpr double kLeastPatience = 10;

struct TuneOptions {
  std::string strategy;
  std::size_t budget = 0;
  std::optional<double> time_limit;
  std::optional<double> timeout;
  int repeats = 7;
  std::uint64_t seed = 0;
  std::optional<double> tolerance;
  std::string objective = "time";
  std::string output;
};

}  // namespace ferry::detail::tune
