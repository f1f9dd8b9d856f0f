#include "run/report.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "cluster/world.hpp"

namespace ferry {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, tiles, seconds, bytes_read)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankReport, host, device, tally)

Tally JobReport::total() const {
  Tally sum;
  for (const RankReport& rank : ranks) sum.add(rank.tally);
  return sum;
}

std::vector<RankReport> gather_reports(const World& world, const RankReport& mine) {
  std::string bytes;
  nlohmann::json::to_cbor(mine, bytes);
  std::vector<RankReport> all;
  for (const std::string& text : world.gather(bytes)) all.push_back(nlohmann::json::from_cbor(text).get<RankReport>());
  return all;
}

std::string to_json(const std::vector<JobReport>& jobs) {
  using Json = nlohmann::ordered_json;
  constexpr std::array kOutcomes{"done", "up-to-date", "failed"};
  Json list = Json::array();
  for (const JobReport& job : jobs) {
    const Tally total = job.total();
    Json entry{{"name", job.name},       {"status", kOutcomes.at(static_cast<std::size_t>(job.outcome))},
               {"seconds", job.seconds}, {"tiles", total.tiles},
               {"tiles_resumed", 0},     {"bytes_read", Json::object()},
               {"ranks", Json::array()}};
    if (!job.error.empty()) entry["error"] = job.error;
    for (const auto& [array, bytes] : total.bytes_read) entry["bytes_read"][job.arrays.at(array)] = bytes;
    for (const RankReport& rank : job.ranks) {
      Json seconds;
      for (std::size_t i = 0; i < Tally::kStageNames.size(); ++i)
        seconds[Tally::kStageNames.at(i)] = rank.tally.seconds.at(i);
      entry["ranks"].push_back({{"rank", entry["ranks"].size()},
                                {"host", rank.host},
                                {"device", rank.device},
                                {"tiles", rank.tally.tiles},
                                {"seconds", seconds}});
    }
    list.push_back(entry);
  }
  return Json{{"jobs", list}}.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string summarise(const JobReport& job, const Strings& outputs) {
  const Tally total = job.total();
  std::string text =
      fmt::format("wrote {} in {} ({})", join(outputs), format_seconds(job.seconds), counted(total.tiles, "tile"));
  if (total.tiles == 0) return text;
  const auto* const slowest = std::max_element(total.seconds.begin(), total.seconds.end());
  std::string stage = Tally::kStageNames.at(static_cast<std::size_t>(slowest - total.seconds.begin()));
  std::replace(stage.begin(), stage.end(), '_', ' ');
  return fmt::format("{}; slowest stage: {}, {:.0f}% of the work", text, stage,
                     100 * *slowest / std::accumulate(total.seconds.begin(), total.seconds.end(), 0.0));
}

}  // namespace ferry
