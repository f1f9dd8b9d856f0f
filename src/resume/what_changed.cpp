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

bool is_same_work(const Provenance& then, const Provenance& now, bool is_unfinished) {
  const bool lacked_pack = then.corrections < static_cast<int>(Correction::kPackedOutput);
  if ((!is_unfinished && !lacked_pack) || then.kernels != now.kernels || then.inputs != now.inputs) return false;
  auto old = parse_json(then.job);
  auto current = parse_json(now.job);
  for (nlohmann::json* job : {&old, &current}) {
    if (is_unfinished) erase_checks(*job);
    if (lacked_pack) erase_pack(*job);
  }
  return old == current;
}

}  // namespace

std::optional<std::string> what_changed(const Provenance& then, const Provenance& now, const Corrections& corrections,
                                        bool is_unfinished) {
  Strings changes;
  if (then.fingerprint == now.fingerprint || is_same_work(then, now, is_unfinished)) {
    for (const Correction correction : corrections) {
      if (static_cast<int>(correction) > then.corrections) changes.emplace_back(subject_of(correction));
    }
    return changes.empty() ? std::nullopt : std::optional("ferry has corrected " + join(changes, ", and "));
  }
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
  if (changes.empty()) return "something has changed";
  return join(changes, " and ") + (changes.size() == 1 ? " has changed" : " have changed");
}

}  // namespace ferry::detail
