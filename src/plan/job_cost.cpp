#include "plan/job_cost.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

namespace ferry::detail {
namespace {

constexpr std::array kExactnessWords{"exact", "about", "at most", "at least"};

std::string amount(Index bytes) { return bytes == 0 ? "nothing" : format_bytes(static_cast<double>(bytes)); }

}  // namespace

std::string rough_time(double seconds) {
  seconds = std::max(seconds, 0.001);
  const auto rounded = [](double value, const char* unit) {
    const double step = std::pow(10.0, std::floor(std::log10(value)) - 1);
    return fmt::format("{:g} {}", std::round(value / step) * step, unit);
  };
  return seconds < 120    ? rounded(seconds, "s")
         : seconds < 7200 ? rounded(seconds / 60, "min")
                          : rounded(seconds / 3600, "h");
}

void JobCost::add(const Program& program, const Plan& plan) {
  if (program.segment.is_first) *this = JobCost(threads_);
  machine_ = plan.machine;
  forecast_.add(program, plan, [&](const PassTraffic& pass) {
    sums_.duration.add(duration_of(program, machine_, threads_, pass), static_cast<double>(pass.runs));
    for (const auto& entry : pass.read_by_array) {
      const std::optional<DatasetInfo>& stored = program.arrays[entry.first].stored;
      if (stored && stored->is_lz4 && !machine_.decodes_on_device) sums_.could_decode_on_device = true;
    }
  });
  for_each_step(program.statements, [&](StepId id) {
    if (program.steps[id].spec() != nullptr) sums_.uncounted.push_back(program.steps[id].label);
  });
  sums_.traffic = forecast_.total();
  sums_.scratch_peak = forecast_.scratch_peak();
  sums_.exactness = forecast_.exactness();
  if (program.segment.is_first && !program.segment.is_last) of_first_segment_ = sums_;
}

void JobCost::forget_trials() {
  sums_ = of_first_segment_;
  sums_.exactness = Exactness::kAtLeast;
}

double JobCost::seconds_with_start() const { return seconds() + machine_.nominal.profile->start_time; }

double JobCost::gpu_idle_share() const {
  return 1 - (sums_.duration.busy_with(Limit::kKernels) / seconds_with_start());
}

std::string JobCost::describe_traffic() const {
  const Traffic& traffic = sums_.traffic;
  Strings parts{amount(traffic.read) + " read"};
  if (machine_.is_gpu) {
    parts.push_back(fmt::format("{} to the GPU{} and {} back", amount(traffic.to_device), machine_.ranks > 1 ? "s" : "",
                                amount(traffic.from_device)));
  }
  if (machine_.ranks > 1) parts.push_back(amount(traffic.between_ranks) + " between ranks");
  parts.push_back(
      traffic.scratch == 0 ? "no scratch"
      : traffic.scratch == sums_.scratch_peak
          ? amount(traffic.scratch) + " in scratch"
          : fmt::format("{} through scratch ({} at once)", amount(traffic.scratch), amount(sums_.scratch_peak)));
  parts.push_back(amount(traffic.written) + " written");
  if (sums_.exactness == Exactness::kExact) return join(parts);
  return fmt::format("{} {}", kExactnessWords.at(static_cast<std::size_t>(sums_.exactness)), join(parts));
}

std::string JobCost::describe_estimate() const {
  const Duration& duration = sums_.duration;
  constexpr std::array kWords{"storage", "decoding", "the bus", "the kernels", "the network"};
  const bool is_compressing =
      duration.limit() == Limit::kDecoding && 2 * duration.compressing > duration.busy_with(Limit::kDecoding);
  std::string text =
      fmt::format("roughly {}, limited by {}{} (not measured; for {}{}{})", rough_time(seconds_with_start()),
                  kWords.at(static_cast<std::size_t>(duration.limit())), is_compressing ? " and compressing" : "",
                  machine_.is_gpu ? fmt::format("one {} and ", machine_.nominal.profile->name) : "",
                  counted(threads_, "thread"), machine_.ranks > 1 ? " on each rank" : "");
  const Strings& own = sums_.uncounted;
  if (own.empty()) return text;
  return fmt::format("{}, plus the unknown work of {}{}", text, own[0],
                     own.size() == 1 ? "" : fmt::format(" and of {} more of your own", own.size() - 1));
}

std::string JobCost::remedy() const {
  const Duration& duration = sums_.duration;
  const Traffic& traffic = sums_.traffic;
  if (seconds() < machine_.nominal.profile->start_time)
    return "The job is too small for one, and may be faster with --device cpu";
  if (2 * duration.busy_with(Limit::kKernels) > seconds())
    return "Much of that is its start, which a larger job repays";
  if (2 * duration.on_few_ranks > duration.seconds)
    return "Most ranks have no tile; smaller ones with --tile, or fewer ranks, would help";
  switch (duration.limit()) {
    case Limit::kStorage:
      return 2 * duration.in_scratch > duration.busy_with(Limit::kStorage)
                 ? "More memory or more ranks would keep arrays out of scratch"
                 : "Faster storage or more nodes would help; a faster GPU would not";
    case Limit::kDecoding:
      return 2 * duration.compressing > duration.busy_with(Limit::kDecoding)
                 ? "More cores would help, or 'compression: lz4' or none for the outputs"
             : sums_.could_decode_on_device ? "More cores would help, or --decode device"
                                            : "More cores would help, or inputs in LZ4";
    case Limit::kBus:
      return traffic.to_device / 2 > traffic.read
                 ? "Arrays cross the bus several times; a larger card or more ranks would keep them on it"
                 : "Only more GPUs, or narrower types, would help";
    case Limit::kNetwork:
      return "Fewer ranks, or a faster network, would use it better";
    case Limit::kKernels:
      break;
  }
  return "Its other passes wait for the host; more cores or faster storage would help";
}

std::string JobCost::describe_waiting() const {
  if (!machine_.is_gpu || gpu_idle_share() <= 0.5) return "";
  return fmt::format("the GPU would mostly wait ({:.0f}% of the time){}. {}", std::min(99.0, 100 * gpu_idle_share()),
                     sums_.uncounted.empty() ? "" : ", unless your own steps fill that", remedy());
}

Strings JobCost::lines() const {
  Strings all{"  traffic:  " + describe_traffic(), "  estimate: " + describe_estimate()};
  const Duration& duration = sums_.duration;
  if (const std::string waiting = describe_waiting(); !waiting.empty()) {
    all.push_back("            " + waiting);
  } else if (machine_.is_gpu && 2 * duration.float64 > duration.seconds) {
    all.emplace_back("            most of it is float64 arithmetic; float32 would help where it is precise enough");
  }
  return all;
}

void JobCost::write_json(nlohmann::ordered_json& object) const {
  using Json = nlohmann::ordered_json;
  Json stages;
  for (std::size_t i = 0; i < kLimitNames.size(); ++i) stages[kLimitNames.at(i)] = sums_.duration.busy.at(i);
  object["traffic"] = sums_.traffic;
  object["traffic_is"] = kExactnessWords.at(static_cast<std::size_t>(sums_.exactness));
  object["scratch_peak"] = sums_.scratch_peak;
  object["estimate"] = {{"measured", false},
                        {"seconds", seconds_with_start()},
                        {"limit", kLimitNames.at(static_cast<std::size_t>(sums_.duration.limit()))},
                        {"stages", stages},
                        {"gpu_idle", machine_.is_gpu ? Json(gpu_idle_share()) : Json()},
                        {"unknown_steps", sums_.uncounted},
                        {"device", machine_.nominal.profile->name},
                        {"threads", threads_}};
}

}  // namespace ferry::detail
