#pragma once

#include "core/bytes.hpp"
#include "core/dataset_info.hpp"
#include "pipeline/statistics.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail {

struct RankReport {
  int rank = 0;
  std::string host;
  std::string device;
  std::string uuid;  ///< Of a GPU.
  Statistics statistics;
  TrafficByPurpose traffic;
};

/// Where a job has left one of its outputs.
struct OutputPlace {
  DatasetInfo info;
  Strings files;  ///< Several for a series of images.
  std::string dataset;
  std::shared_ptr<const Bytes> data;  ///< If it has no file.
  bool is_packed = false;             ///< Whether its file must be unpacked to give the values that the job computed.
  std::optional<double> mark;         ///< What its file holds for NaN, if it is not packed.
};

struct JobReport {
  enum class Outcome { kDone, kUpToDate, kFailed, kStopped };
  std::string name;
  Outcome outcome = Outcome::kFailed;
  std::string error;
  Strings warnings;
  double seconds = 0;
  Index tiles_resumed = 0;
  bool has_progressed = false;                ///< Whether this run got anything done that the next need not do.
  std::map<std::string, std::string> params;  ///< Of a combination of a batch.
  Strings arrays;                             ///< Names, by ArrayId.
  std::vector<RankReport> ranks;
  std::map<std::string, OutputPlace> outputs;

  [[nodiscard]] Statistics total() const;
  /// Of all ranks.
  [[nodiscard]] TrafficByPurpose traffic() const;
};

/// The text of `--report`. `ferry watch` adds how many `scans` have had each outcome.
std::string report_text(const std::vector<JobReport>& jobs, const std::map<std::string, Index>& scans = {});

std::string encode_reports(const std::vector<JobReport>& jobs);
std::vector<JobReport> decode_reports(std::string_view bytes);

/// The closing line of a job that ran, with its slowest stage.
std::string summarise(const JobReport& job, const Strings& outputs);

class World;
/// Every rank's report. All ranks call it together.
std::vector<RankReport> gather_reports(const World& world, const RankReport& mine);

}  // namespace ferry::detail
