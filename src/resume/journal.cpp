#include "resume/journal.hpp"
#include "core/json.hpp"

namespace ferry::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Provenance, job, kernels, inputs, fingerprint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JournalHeader, format, id, provenance)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TileRange, first, last)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TileSet, ranges)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Follower, dim, leader, scale, extra)
void to_json(nlohmann::json& json, const Tiling::Axis& axis) {
  json = {{"dim", axis.dim}, {"length", axis.length}, {"margin", axis.halo}};
}
void from_json(const nlohmann::json& json, Tiling::Axis& axis) {
  axis = {json.at("dim"), json.at("length"), json.at("margin")};
}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tiling, sizes, axes, followers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SavedArray, file, tiling)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checkpoint, run, settings, position, tiling, done, results, tiles, arrays, finished,
                                   is_last)

namespace {

constexpr std::size_t kDigestLength = 32;

std::string line_of(const nlohmann::json& json) {
  const std::string text = dump_json(json);
  return digest(text) + " " + text + "\n";
}

nlohmann::json json_in(std::string_view line) { return parse_json(line.substr(kDigestLength + 1)); }

}  // namespace

std::string journal_line(const JournalHeader& header) {
  nlohmann::json json = header;
  json["corrections"] = header.provenance.corrections;
  json["dependencies"] = header.provenance.dependencies;
  return line_of(json);
}

std::string journal_line(const Checkpoint& checkpoint) {
  nlohmann::json json = checkpoint;
  json["lengths"] = checkpoint.work.lengths;
  json["checksums"] = checkpoint.work.checksums;
  json["imported"] = checkpoint.work.imported;
  if (checkpoint.first_step) json["first_step"] = *checkpoint.first_step;
  json["passes"] = checkpoint.plan.passes;
  if (checkpoint.plan.sums) json["sums"] = *checkpoint.plan.sums;
  return line_of(json);
}

Checkpoint parse_checkpoint(const std::string& line) {
  const nlohmann::json json = json_in(line);
  auto checkpoint = json.get<Checkpoint>();
  json.at("lengths").get_to(checkpoint.work.lengths);
  if (json.contains("checksums")) json["checksums"].get_to(checkpoint.work.checksums);
  checkpoint.work.imported = json.value("imported", FileVersions{});
  if (json.contains("first_step")) checkpoint.first_step = json["first_step"].get<StepId>();
  checkpoint.plan = {json.at("passes"), std::nullopt};
  if (json.contains("sums")) checkpoint.plan.sums = json["sums"].get<std::map<StepId, Tiling>>();
  return checkpoint;
}

std::optional<Journal> read_journal(const fs::path& path) {
  if (std::error_code missing; !fs::exists(path, missing)) return std::nullopt;
  const std::string text = read_file(path);
  std::vector<std::string_view> lines;
  std::size_t at = 0;
  for (std::size_t end = 0; (end = text.find('\n', at)) != std::string::npos; at = end + 1) {
    const std::string_view line = std::string_view(text).substr(at, end - at);
    if (line.size() <= kDigestLength || !line.starts_with(digest(line.substr(kDigestLength + 1)))) break;
    lines.push_back(line);
  }
  if (lines.empty()) return std::nullopt;
  const nlohmann::json header = json_in(lines.front());
  if (const int format = header.at("format"); format > kJournalFormat) {
    fail("'{}' has the format {}, from a later ferry; upgrade to resume that work", path.string(), format);
  }
  Journal journal{header.get<JournalHeader>(), std::nullopt, at};
  journal.header.provenance.corrections = header.value("corrections", 0);
  journal.header.provenance.dependencies = header.value("dependencies", "");
  if (lines.size() > 1) journal.checkpoint = parse_checkpoint(std::string(lines.back()));
  return journal;
}

}  // namespace ferry::detail
