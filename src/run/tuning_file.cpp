#include "run/tuning_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cmath>

#include "compile/locate.hpp"
#include "compile/source_text.hpp"
#include "core/checked.hpp"
#include "core/json.hpp"

namespace ferry::detail {

NLOHMANN_JSON_SERIALIZE_ENUM(Measurement::Outcome, {{Measurement::Outcome::kWrong, "wrong"},
                                                    {Measurement::Outcome::kOk, "ok"},
                                                    {Measurement::Outcome::kNotCompiled, "compile"},
                                                    {Measurement::Outcome::kBeyondLimits, "limits"},
                                                    {Measurement::Outcome::kFault, "fault"},
                                                    {Measurement::Outcome::kHang, "hang"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Measurement, variant, status, message, seconds, joules)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TuningKey, device, kernel, hash, call, reference, data, tile, objective, tolerance)

namespace {

constexpr std::string_view kTuningEnd = "\n]}\n";

std::string one_line(const nlohmann::json& json) { return dump_json(json); }

// A crash may have left any part of the last record, over the old end.
nlohmann::json parse_up_to_a_tear(std::string text) {
  auto json = parse_json(text);
  for (int lines = 0; json.is_discarded() && lines < 5 && !text.empty(); ++lines) {
    text.resize(text.find_last_of('}') + 1);
    json = parse_json(text + std::string(kTuningEnd));
    text.resize(text.find_last_of('\n') + 1);
  }
  return json;
}

}  // namespace

std::string name_of(Measurement::Outcome outcome) { return nlohmann::json(outcome); }

double Measurement::median_seconds() const {
  std::vector<double> sorted = seconds;
  std::sort(sorted.begin(), sorted.end());
  return sorted.empty() ? INFINITY : (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

double Measurement::cost() const {
  return status != Measurement::Outcome::kOk ? INFINITY : joules > 0 ? joules : median_seconds();
}

std::vector<Measurement> TuningRecord::ranking(const TuneSpec& tune) const {
  std::vector<Measurement> right;
  std::copy_if(measurements.begin(), measurements.end(), std::back_inserter(right),
               [&](const Measurement& m) { return std::isfinite(m.cost()) && allows(tune, m.variant); });
  std::stable_sort(right.begin(), right.end(),
                   [](const Measurement& a, const Measurement& b) { return a.cost() < b.cost(); });
  return right;
}

TuningKey tuning_key(const KernelSpec& step, const Job& job) {
  Strings code{hash_sources(request_for(step, job.path)), join(step.flags, "\n")};
  for (const auto& [name, value] : step.defines) code.push_back(name.value + "=" + value);
  Strings call;
  for (const auto* exprs : {&step.args.value, &step.threads, &step.grid, &step.block}) {
    Strings sources;
    for (const Expr& expr : *exprs) sources.push_back(expr.source);
    call.push_back("[" + join(sources) + "]");
  }
  if (step.shared) call.push_back(step.shared->source);
  Strings reference;
  for (const auto& [name, value] : default_variant(checked(step.tune))) reference.push_back(name + "=" + value);
  Strings data;
  for (const auto& [name, value] : job.params) data.push_back(name + "=" + value);
  for (const ArraySpec& array : job.arrays) {
    for (const Name& file : array.files) data.push_back(file.value + ":" + array.dataset.value);
  }
  return {.kernel = step.kernel.value,
          .hash = digest(join(code, "\n")),
          .call = join(call, " "),
          .reference = join(reference),
          .data = digest(join(data, "\n"))};
}

std::vector<TuningRecord> read_tuning(const fs::path& path) {
  if (std::error_code missing; !fs::exists(path, missing)) return {};
  std::vector<TuningRecord> records;
  try {
    const nlohmann::json json = parse_up_to_a_tear(read_file(path));
    if (const int format = json.at("ferry_tuning"); format > kTuningFormat)
      fail("'{}' has the format {}, from a later ferry; upgrade to use it", path.string(), format);
    for (const nlohmann::json& item : json.at("records")) {
      if (item.contains("search")) records.push_back({item["search"].get<TuningKey>(), {}});
      if (!item.contains("search")) records.at(records.size() - 1).measurements.push_back(item.get<Measurement>());
    }
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    fail("'{}' is not a results file of ferry tune; name another", path.string());
  }
  return records;
}

std::string encode_measurement(const Measurement& measurement) { return one_line(measurement); }
Measurement decode_measurement(const std::string& text) { return parse_json(text).get<Measurement>(); }

// The record moves to the end of the file.
TuningWriter::TuningWriter(const fs::path& path, const TuningKey& key, double patience) : record_{key, {}} {
  std::vector<TuningRecord> records;
  for (TuningRecord& record : read_tuning(path))
    (record.key == key ? record_ : records.emplace_back()) = std::move(record);
  std::erase_if(record_.measurements, [&](const Measurement& m) {
    return m.status == Measurement::Outcome::kHang && m.median_seconds() < patience;
  });
  records.push_back(record_);
  Strings lines;
  for (const TuningRecord& record : records) {
    lines.push_back(one_line({{"search", record.key}}));
    for (const Measurement& measurement : record.measurements) lines.push_back(one_line(measurement));
  }
  const std::string text =
      fmt::format("{{\"ferry_tuning\": {}, \"records\": [\n{}{}", kTuningFormat, join(lines, ",\n"), kTuningEnd);
  const fs::path draft = path.string() + ".partial";
  write_file(draft, text);
  File(draft, O_RDONLY).sync();
  rename_durably(draft, path);
  file_.emplace(path, O_WRONLY);
  end_ = text.size() - kTuningEnd.size();
}

void TuningWriter::add(const Measurement& measurement) {
  const std::string text = fmt::format(",\n{}{}", one_line(measurement), kTuningEnd);
  checked(file_).write(text.data(), text.size(), end_);
  checked(file_).sync();
  end_ += text.size() - kTuningEnd.size();
  record_.measurements.push_back(measurement);
}

}  // namespace ferry::detail
