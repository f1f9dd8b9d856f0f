// All that ferry knows of the journal's formats 1 and 2. Those name tiles and arrays by their numbers in a plan, and
// say little of that plan, so their work is kept only if today's plan is the same.
#pragma once

#include "plan/plan.hpp"
#include "resume/journal.hpp"

namespace ferry::detail {

/// Why such work is not kept.
inline constexpr std::string_view kEarlierPlan = "an earlier ferry began it with another plan";

/// `text` is a line's JSON.
Checkpoint parse_earlier_checkpoint(std::string_view text);

struct Migration {
  std::optional<Checkpoint> checkpoint;  ///< In today's format, and in the numbers of today's plan.
  std::string why_not;
};

Migration migrated(const Checkpoint& earlier, const Program& program, const Plan& plan);

/// The folder in which those formats kept what gives a dim its length, as the outputs of jobs of their own.
fs::path earlier_found_folder(const fs::path& first_output);
/// The outputs of those jobs that are unfinished, and so may have scratch folders.
std::vector<fs::path> earlier_found_work(const fs::path& first_output);

}  // namespace ferry::detail
