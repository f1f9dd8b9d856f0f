#include "resume/what_changed.hpp"

#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace ferry::detail {
namespace {

// `on_limit` and `verify` decide whether a run goes on, and not what it computes.
void erase_checks(nlohmann::json& node) {
  if (node.is_object() && node.contains("steps")) node.erase("on_limit");
  if (node.is_object() && (node.contains("kernel") || node.contains("python"))) node.erase("verify");
  if (!node.is_structured()) return;
  for (nlohmann::json& item : node) erase_checks(item);
}

// A ferry without `pack` did what `pack: false` asks for. With `pack: true` a correction concerns the job.
void erase_pack(nlohmann::json& node) {
  if (node.is_object() && node.contains("file")) node.erase("pack");
  if (!node.is_structured()) return;
  for (nlohmann::json& item : node) erase_pack(item);
}

// Earlier releases recorded the replacement character for bytes that are not UTF-8.
bool is_record_of(const std::string& record, const nlohmann::json& now) {
  return record == dump_json(now) || record == now.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

bool is_same_job(const Provenance& then, const Provenance& now, bool is_unfinished) {
  const bool lacked_pack = then.corrections < static_cast<int>(Correction::kPackedOutput);
  if ((!is_unfinished && !lacked_pack) || !is_record_of(then.kernels, parse_json(now.kernels))) return false;
  auto old = parse_json(then.job);
  auto current = parse_json(now.job);
  for (nlohmann::json* job : {&old, &current}) {
    if (is_unfinished) erase_checks(*job);
    if (lacked_pack) erase_pack(*job);
  }
  return is_record_of(dump_json(old), current);
}

// A correction may bring in files that were not read before, such as a GeoTIFF's mask.
bool has_only_gained_files(const Provenance& then, const Provenance& now) {
  const auto inputs = parse_json(now.inputs);
  auto both = inputs;
  both.merge_patch(parse_json(then.inputs));
  return both == inputs;
}

}  // namespace

std::optional<Change> what_changed(const Provenance& then, const Provenance& now, const Corrections& corrections,
                                   bool is_unfinished) {
  Strings corrected;
  for (const Correction correction : corrections) {
    if (static_cast<int>(correction) > then.corrections) corrected.emplace_back(subject_of(correction));
  }
  const bool has_same_job = then.fingerprint == now.fingerprint || is_same_job(then, now, is_unfinished);
  const bool is_same_work =
      then.fingerprint == now.fingerprint || (has_same_job && is_record_of(then.inputs, parse_json(now.inputs)));
  if (is_same_work && corrected.empty()) return std::nullopt;
  if (is_same_work || (has_same_job && !corrected.empty() && has_only_gained_files(then, now)))
    return Change{"ferry has corrected " + join(corrected, ", and "), true};
  Strings changes;
  const auto compare = [&](std::string Provenance::* part,
                           const std::function<std::string(const std::string&, const nlohmann::json&)>& name) {
    const auto old = parse_json(then.*part);
    const auto current = parse_json(now.*part);
    for (const auto& [from, other] : {std::pair{&current, &old}, {&old, &current}}) {
      if (!from->is_structured()) continue;
      for (const auto& item : from->items()) {
        const bool is_same = other->is_array() ? std::count(other->begin(), other->end(), item.value()) > 0
                                               : other->contains(item.key()) && other->at(item.key()) == item.value();
        const std::string text = name(item.key(), item.value());
        if (!is_same && changes.size() < 6 && std::count(changes.begin(), changes.end(), text) == 0)
          changes.push_back(text);
      }
    }
  };
  compare(&Provenance::job,
          [](const std::string& key, const nlohmann::json&) { return fmt::format("the job's '{}'", key); });
  compare(&Provenance::kernels, [](const std::string&, const nlohmann::json& step) {
    return fmt::format("the kernel '{}'", step.value("kernel", ""));
  });
  compare(&Provenance::inputs,
          [](const std::string& file, const nlohmann::json&) { return fmt::format("the input '{}'", file); });
  if (changes.empty()) return Change{"something has changed"};
  return Change{join(changes, " and ") + (changes.size() == 1 ? " has changed" : " have changed")};
}

}  // namespace ferry::detail
