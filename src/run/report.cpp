#include "run/report.hpp"

#include <numeric>

#include "cluster/world.hpp"
#include "core/json.hpp"

namespace ferry::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Statistics, tiles, seconds, bytes_read)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankReport, rank, host, device, uuid, statistics, traffic)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobReport, name, outcome, error, seconds, tiles_resumed, has_progressed, params,
                                   arrays, ranks)

std::string encode_reports(const std::vector<JobReport>& jobs) {
  std::string bytes;
  nlohmann::json::to_cbor(jobs, bytes);
  return bytes;
}

std::vector<JobReport> decode_reports(std::string_view bytes) {
  return nlohmann::json::from_cbor(bytes).get<std::vector<JobReport>>();
}

Statistics JobReport::total() const {
  Statistics sum;
  for (const RankReport& rank : ranks) sum.add(rank.statistics);
  return sum;
}

TrafficByPurpose JobReport::traffic() const {
  TrafficByPurpose sums;
  for (const RankReport& rank : ranks) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums.at(i).add(rank.traffic.at(i));
  }
  return sums;
}

std::vector<RankReport> gather_reports(const World& world, const RankReport& mine) {
  std::vector<RankReport> all;
  world.gather_on_all(
      [&] {
        std::string bytes;
        nlohmann::json::to_cbor(mine, bytes);
        return bytes;
      },
      [&](const World::Texts& texts) {
        for (const std::string_view text : texts) all.push_back(nlohmann::json::from_cbor(text).get<RankReport>());
      });
  return all;
}

std::string report_text(const std::vector<JobReport>& jobs, const std::map<std::string, Index>& scans) {
  using Json = nlohmann::ordered_json;
  constexpr std::array kOutcomes{"done", "up-to-date", "failed", "stopped"};
  Json list = Json::array();
  for (const JobReport& job : jobs) {
    const Statistics total = job.total();
    const auto [own, checkpoints, samples, stolen] = job.traffic();
    Json entry{{"name", job.name},
               {"status", kOutcomes.at(static_cast<std::size_t>(job.outcome))},
               {"seconds", job.seconds},
               {"tiles", total.tiles},
               {"tiles_resumed", job.tiles_resumed},
               {"bytes_read", Json::object()},
               {"traffic", own},
               {"other_traffic", {{"checkpoints", checkpoints}, {"samples", samples}, {"stolen_tiles", stolen}}},
               {"ranks", Json::array()}};
    if (!job.params.empty()) entry["params"] = job.params;
    if (!job.error.empty()) entry["error"] = job.error;
    // An ordered object looks through all of its keys for each new one, so they are appended.
    auto& read = entry["bytes_read"].get_ref<Json::object_t&>();
    for (const auto& [array, bytes] : total.bytes_read) read.emplace_back(job.arrays.at(array), bytes);
    for (const RankReport& rank : job.ranks) {
      Json seconds;
      for (std::size_t i = 0; i < Statistics::kStageNames.size(); ++i)
        seconds[Statistics::kStageNames.at(i)] = rank.statistics.seconds.at(i);
      entry["ranks"].push_back({{"rank", rank.rank},
                                {"host", rank.host},
                                {"device", rank.device},
                                {"uuid", rank.uuid.empty() ? Json() : Json(rank.uuid)},
                                {"tiles", rank.statistics.tiles},
                                {"seconds", seconds}});
    }
    list.push_back(entry);
  }
  const bool has_progressed =
      std::any_of(jobs.begin(), jobs.end(), [](const JobReport& job) { return job.has_progressed; });
  Json report{{"progressed", has_progressed}, {"jobs", list}};
  if (!scans.empty()) report["scans"] = scans;
  return dump_json(report, 2) + "\n";
}

std::string summarise(const JobReport& job, const Strings& outputs) {
  const Statistics total = job.total();
  std::string text =
      fmt::format("wrote {} in {} ({})", join(outputs), format_seconds(job.seconds), counted(total.tiles, "tile"));
  if (total.tiles == 0) return text;
  const auto* const slowest = std::max_element(total.seconds.begin(), total.seconds.end());
  std::string stage = Statistics::kStageNames.at(static_cast<std::size_t>(slowest - total.seconds.begin()));
  std::replace(stage.begin(), stage.end(), '_', ' ');
  return fmt::format("{}; slowest stage: {}, {:.0f}% of the work", text, stage,
                     100 * *slowest / std::accumulate(total.seconds.begin(), total.seconds.end(), 0.0));
}

}  // namespace ferry::detail
