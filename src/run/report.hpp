#pragma once

#include "run/tally.hpp"

namespace ferry {

struct RankReport {
  std::string host;
  std::string device;
  Tally tally;
};

struct JobReport {
  enum class Outcome { kDone, kUpToDate, kFailed };
  std::string name;
  Outcome outcome = Outcome::kFailed;
  std::string error;
  double seconds = 0;
  Strings arrays;  ///< Names, by ArrayId.
  std::vector<RankReport> ranks;

  [[nodiscard]] Tally total() const;
};

/// The text of `--report`.
std::string to_json(const std::vector<JobReport>& jobs);

/// The closing line of a job that ran, with its slowest stage.
std::string summarise(const JobReport& job, const Strings& outputs);

class World;
/// Every rank's report. All ranks call it together.
std::vector<RankReport> gather_reports(const World& world, const RankReport& mine);

}  // namespace ferry
