#include "resume/journal.hpp"

#include "core/json.hpp"
#include "resume/earlier_formats.hpp"

namespace ferry::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Provenance, job, kernels, inputs, fingerprint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JournalHeader, format, id, provenance)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TileRange, first, last)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TileSet, ranges)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Box, start, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Follower, dim, leader, scale, extra)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tiling::Axis, dim, length, halo)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tiling, sizes, axes, followers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SavedArray, file, tiling)
void to_json(nlohmann::json& json, const ArrayForm& form) {
  json = {{"type", name_of(form.type)}, {"dims", form.dims}, {"shape", form.shape}};
}
void from_json(const nlohmann::json& json, ArrayForm& form) {
  const std::optional<DType> type = find_dtype(json.at("type").get<std::string>());
  if (!type) fail("the journal names an unknown type");
  form = {*type, json.at("dims"), json.at("shape")};
}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlanRecord, digest, sums, outputs, coupled, follows_inexact_steps)
void to_json(nlohmann::json& json, const BoxSet& set) { json = set.boxes; }
void from_json(const nlohmann::json& json, BoxSet& set) { json.get_to(set.boxes); }
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checkpoint, run, device, settings, plan, path, position, tiling, done, results,
                                   tiles, arrays, forms, finished, boxes, superseded, is_last)

namespace {

constexpr std::size_t kDigestLength = 32;

std::string line_of(const nlohmann::json& json) {
  const std::string text = dump_json(json);
  return digest(text) + " " + text + "\n";
}

std::string_view text_in(std::string_view line) { return line.substr(kDigestLength + 1); }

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
  json["layouts"] = checkpoint.work.layouts;
  json["imported"] = checkpoint.work.imported;
  if (!checkpoint.plan.parts.empty()) json["division"] = std::tie(checkpoint.plan.parts, checkpoint.plan.added_stages);
  if (checkpoint.first_step) json["first_step"] = *checkpoint.first_step;
  return line_of(json);
}

Checkpoint parse_checkpoint(std::string_view line) {
  const nlohmann::json json = parse_json(text_in(line));
  auto checkpoint = json.get<Checkpoint>();
  json.at("lengths").get_to(checkpoint.work.lengths);
  json.at("checksums").get_to(checkpoint.work.checksums);
  json.at("layouts").get_to(checkpoint.work.layouts);
  json.at("imported").get_to(checkpoint.work.imported);
  if (json.contains("division")) {
    json["division"].at(0).get_to(checkpoint.plan.parts);
    json["division"].at(1).get_to(checkpoint.plan.added_stages);
  }
  if (json.contains("first_step")) checkpoint.first_step = json["first_step"].get<StepId>();
  return checkpoint;
}

std::optional<Journal> read_journal(const fs::path& path) try {
  if (std::error_code missing; !fs::exists(path, missing)) return std::nullopt;
  const std::string text = read_file(path);
  std::vector<std::string_view> lines;
  std::size_t at = 0;
  for (std::size_t end = 0; (end = text.find('\n', at)) != std::string::npos; at = end + 1) {
    const std::string_view line = std::string_view(text).substr(at, end - at);
    if (line.size() <= kDigestLength || !line.starts_with(digest(text_in(line)) + " ")) break;
    lines.push_back(line);
  }
  if (lines.empty()) return std::nullopt;
  const nlohmann::json header = parse_json(text_in(lines.front()));
  const int format = header.at("format");
  if (format > kJournalFormat)
    fail("'{}' has the format {}, from a later ferry; upgrade to resume that work", path.string(), format);
  const bool is_earlier = format < kJournalFormat;
  Journal journal{header.get<JournalHeader>(), std::nullopt, at};
  journal.header.provenance.corrections = header.value("corrections", 0);
  journal.header.provenance.dependencies = header.value("dependencies", "");
  if (lines.size() > 1)
    journal.checkpoint = is_earlier ? parse_earlier_checkpoint(text_in(lines.back())) : parse_checkpoint(lines.back());
  return journal;
} catch (const nlohmann::json::exception&) {
  fail("'{}' is no journal of ferry's; remove it to start again", path.string());
}

}  // namespace ferry::detail
