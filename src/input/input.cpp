#include "input/input.hpp"

namespace ferry {
namespace {

// An input that picks frames keeps its whole length, so it cannot share a name with the dim that it has shortened.
void unname_selector(Input& selector, const std::map<std::string, Input>& inputs) {
  for (const auto& [name, other] : inputs) {
    for (std::size_t i = 0; i < other.dims.size() && selector.dims.size() == 1; ++i) {
      if (other.dims[i].value == selector.dims[0].value &&
          other.source->info().shape[i] != selector.source->info().shape[0])
        selector.dims[0].value.clear();
    }
  }
}

}  // namespace

Inputs open_inputs(Job& job, const Promised& promised) {
  Inputs all;
  std::map<std::string, Input> unsliced;
  for (const ArraySpec& spec : job.arrays) {
    if (spec.role == Role::kInput && !spec.values) unsliced[spec.name.value] = open_input(spec, promised, all);
  }
  std::map<std::string, Input> inputs;
  std::set<std::string> in_conditions;
  for (const ArraySpec& spec : job.arrays) {
    if (unsliced.contains(spec.name.value)) inputs[spec.name.value] = apply_slice(job, spec, unsliced, in_conditions);
  }
  for (ArraySpec& spec : job.arrays) {
    if (spec.role != Role::kInput || spec.values) continue;
    Input& input = inputs.at(spec.name.value);
    if (in_conditions.contains(spec.name.value) && spec.slice.empty()) unname_selector(input, inputs);
    all.sources[spec.name.value] = input.source;
    spec.dims = {input.dims, spec.dims ? spec.dims->place : spec.name.place};
    for (std::size_t i = 0; i < input.dims.size(); ++i) {
      if (input.coordinates[i] && !input.dims[i].value.empty())
        all.coordinates.emplace(input.dims[i].value, *input.coordinates[i]);
    }
  }
  std::sort(all.files.begin(), all.files.end());
  all.files.erase(std::unique(all.files.begin(), all.files.end()), all.files.end());
  return all;
}

std::string as_identifier(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return !is_identifier(std::string{'_', c}); }, '_');
  return is_identifier(text) ? text : "_" + text;
}

}  // namespace ferry
