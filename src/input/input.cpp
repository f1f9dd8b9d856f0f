#include "input/input.hpp"

#include "expr/types.hpp"

namespace ferry::detail {
namespace {

// For conditions. Binding makes the array itself, and refuses a number that does not fit.
Input from_values(const ArraySpec& spec) {
  const auto& numbers = spec.values->numbers;
  const bool whole = std::all_of(numbers.begin(), numbers.end(),
                                 [](const auto& n) { return std::holds_alternative<Integer>(n.value); });
  DatasetInfo info;
  info.shape = spec.values->shape;
  info.type = spec.type.value_or(whole ? DType::kInt64 : DType::kFloat64);
  const std::size_t width = size_of(info.type);
  Bytes bytes(numbers.size() * width);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    std::copy_n(to_element(numbers[i].value, info.type).value_or(Element{}).bytes.data(), width,
                bytes.data() + (i * width));
  return {in_memory(std::move(info), std::move(bytes)), {}, {}};
}

// An input that picks frames keeps its whole length, so it cannot share a name with the dim that it has shortened.
// Its axis counts as unnamed, and compute steps know by the prefix not to line it up with a named dim.
void unname_selector(ArraySpec& spec, Index size, const std::map<std::string, Input>& inputs) {
  std::string& dim = spec.dims->value[0].value;
  for (const auto& [name, other] : inputs) {
    for (std::size_t i = 0; i < other.dims.size() && !dim.empty(); ++i) {
      if (other.dims[i].value == dim && other.source->info().shape[i] != size) dim = "axis-unsliced-" + spec.name.value;
    }
  }
}

bool agree(const Coordinates& a, const Coordinates& b) {
  for (const char* name : {"units", "calendar"}) {
    const Attribute* first = find_attribute(a.attributes, name);
    const Attribute* second = find_attribute(b.attributes, name);
    if (first != nullptr && second != nullptr && first->texts != second->texts) return false;
  }
  const DType type = promote(a.source->info().type, b.source->info().type);
  const Bytes x = read_all(*converted(a.source, type));
  const Bytes y = read_all(*converted(b.source, type));
  return std::equal(x.data(), x.data() + x.size(), y.data(), y.data() + y.size());
}

// An output may come from any input, so a dim gets coordinates only if all that have them agree.
void settle_coordinates(const std::string& dim, const std::vector<std::pair<Name, Coordinates>>& offers, Inputs& all) {
  const auto& first = offers[0];
  const auto other = std::find_if(offers.begin() + 1, offers.end(), [&](const auto& offer) {
    return !blame(offer.first.place, [&] { return agree(first.second, offer.second); });
  });
  if (other == offers.end()) {
    all.coordinates.emplace(dim, first.second);
  } else {
    all.warnings.push_back(fmt::format("the outputs get no coordinates for '{}': those of '{}' and '{}' differ", dim,
                                       first.first.value, other->first.value));
  }
}

}  // namespace

Inputs open_inputs(Job& job, const Promised& promised) {
  Inputs all;
  std::map<std::string, Input> unsliced;
  for (const ArraySpec& spec : job.arrays) {
    if (spec.role == Role::kInput)
      unsliced[spec.name.value] = spec.values ? from_values(spec) : open_input(spec, promised, all);
  }
  std::map<std::string, Input> inputs;
  std::set<std::string> in_conditions;
  for (const ArraySpec& spec : job.arrays) {
    if (spec.role == Role::kInput && !spec.values)
      inputs[spec.name.value] = apply_slice(job, spec, unsliced, in_conditions);
  }
  std::map<std::string, std::vector<std::pair<Name, Coordinates>>> coordinates;
  for (ArraySpec& spec : job.arrays) {
    const std::string& name = spec.name.value;
    if (inputs.contains(name)) spec.dims = {inputs.at(name).dims, spec.dims ? spec.dims->place : spec.name.place};
    if (in_conditions.contains(name) && spec.slice.empty() && spec.dims && spec.dims->value.size() == 1)
      unname_selector(spec, unsliced.at(name).source->info().shape[0], inputs);
    if (!inputs.contains(name)) continue;
    const Input& input = inputs.at(name);
    all.sources[name] = input.source;
    for (std::size_t i = 0; i < input.dims.size(); ++i) {
      const std::string& dim = spec.dims->value[i].value;
      if (input.coordinates[i] && is_identifier(dim)) coordinates[dim].emplace_back(spec.name, *input.coordinates[i]);
    }
  }
  for (const auto& [dim, offers] : coordinates) settle_coordinates(dim, offers, all);
  std::sort(all.files.begin(), all.files.end());
  all.files.erase(std::unique(all.files.begin(), all.files.end()), all.files.end());
  return all;
}

std::string as_identifier(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return !is_identifier(std::string{'_', c}); }, '_');
  return is_identifier(text) ? text : "_" + text;
}

}  // namespace ferry::detail
