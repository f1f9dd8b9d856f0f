#include "input/alternatives.hpp"

#include "core/json.hpp"
#include "formats/format.hpp"
#include "input/patterns.hpp"

namespace ferry::detail {
namespace {

// The index of an input's form, from 0 for the input itself, and its dataset.
using DatasetChoice = std::pair<std::size_t, std::string>;

const ArraySpec& form_of(const ArraySpec& spec, std::size_t index) {
  return index == 0 ? spec : spec.alternatives[index - 1];
}

// Nothing if the file is not there, and no earlier job writes it.
std::optional<Strings> datasets_named(const std::string& name, const fs::path& file, const PlannedOutputs& planned) {
  std::optional<Strings> names;
  for (const auto& [key, dataset] : planned) {
    if (key.first != true_path(file)) continue;
    if (!names) names.emplace();
    if (is_dataset_match(name, key.second)) names->push_back(key.second);
  }
  std::error_code missing;
  return names || !fs::exists(file, missing) ? names : format_of(file).find(file, name);
}

// A dataset that any of the files has is chosen, so that one which lacks it is an error. So is a missing file, which is
// left for opening the input to report.
DatasetChoice choose_dataset(const ArraySpec& spec, const PlannedOutputs& planned) {
  Strings files;
  for (const Name& file : spec.files) {
    const Strings matches = spec.concat || spec.stack ? matches_of(file.value) : Strings{file.value};
    files.insert(files.end(), matches.begin(), matches.end());
  }
  if (files.empty()) return {0, spec.dataset.value};
  Strings sought;
  for (std::size_t index = 0; index <= spec.alternatives.size(); ++index) {
    const ArraySpec& form = form_of(spec, index);
    if (form.values) return {index, ""};
    for (const std::string& file : files) {
      const auto names = blame(spec.file.place, [&] { return datasets_named(form.dataset.value, file, planned); });
      if (!names) return {0, spec.dataset.value};
      if (names->size() > 1) {
        refuse(form.dataset.place, "'{}' has more than one '{}': {}. Name the group in place of the *", file,
               form.dataset.value, join(*names));
      }
      if (!names->empty()) return {index, names->front()};
    }
    sought.push_back(fmt::format("'{}'", form.dataset.value));
  }
  refuse(spec.dataset.place, "'{}' has no {}; `ferry show {}` lists what it has", files[0], join(sought, ", nor "),
         files[0]);
}

}  // namespace

std::string choose_datasets(const Job& job, const PlannedOutputs& planned) {
  std::map<std::string, DatasetChoice> choices;
  for (const ArraySpec& spec : job.arrays) {
    if (spec.role == Role::kInput &&
        (!spec.alternatives.empty() || spec.dataset.value.find("/*/") != std::string::npos))
      choices[spec.name.value] = choose_dataset(spec, planned);
  }
  std::string message;
  if (!choices.empty()) nlohmann::json::to_cbor(choices, message);
  return message;
}

void use_datasets(Job& job, const std::string& choices) {
  if (choices.empty()) return;
  const nlohmann::json chosen = nlohmann::json::from_cbor(choices);
  // The job records them, since a file that gives only an `else` is not among those that it reads.
  nlohmann::json resolved = parse_json(job.resolved);
  for (ArraySpec& spec : job.arrays) {
    if (!chosen.contains(spec.name.value)) continue;
    const auto [index, dataset] = chosen[spec.name.value].get<DatasetChoice>();
    spec = ArraySpec(form_of(spec, index));
    spec.alternatives.clear();
    resolved["x-datasets"][spec.name.value] = spec.dataset.value = dataset;
  }
  job.resolved = dump_json(resolved);
}

}  // namespace ferry::detail
