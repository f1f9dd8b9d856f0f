#include "input/input.hpp"

#include "core/calendar.hpp"
#include "core/checked.hpp"
#include "expr/evaluate.hpp"
#include "input/absent_parts.hpp"
#include "input/coordinates.hpp"
#include "input/extremes_of_values.hpp"
#include "input/integer_uses.hpp"
#include "input/microscopes.hpp"
#include "input/packed_outputs.hpp"
#include "input/part.hpp"
#include "input/several_results.hpp"

namespace ferry::detail {
namespace {

// For conditions. Binding makes the array itself, and refuses a number that does not fit.
Input from_values(const ArraySpec& spec) {
  const auto& values = checked(spec.values);
  const auto& numbers = values.numbers;
  const bool whole = std::all_of(numbers.begin(), numbers.end(),
                                 [](const auto& n) { return std::holds_alternative<Integer>(n.value); });
  DatasetInfo info;
  info.shape = values.shape;
  info.type = spec.type.value_or(whole ? DType::kInt64 : DType::kFloat64);
  const std::size_t width = size_of(info.type);
  Bytes bytes(numbers.size() * width);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    std::copy_n(to_element(numbers[i].value, info.type).value_or(Element{}).bytes.data(), width,
                bytes.data() + (i * width));
  return {in_memory(std::move(info), std::move(bytes)), {}, {}};
}

// An input that picks frames keeps its whole length, so it cannot share a name with the dim that it has shortened.
void unname_selector(ArraySpec& spec, Index size, const std::map<std::string, Input>& inputs) {
  std::string& dim = checked(spec.dims).value[0].value;
  for (const auto& [name, other] : inputs) {
    for (std::size_t i = 0; i < other.dims.size() && !dim.empty(); ++i) {
      if (other.dims[i].value == dim && other.source->info().shape[i] != size) {
        dim.clear();
        spec.is_unsliced_selector = true;
      }
    }
  }
}

void rename_axes(const ArraySpec& spec, Input& input) {
  const auto& axes = checked(spec.axes);
  const DatasetInfo& info = input.source->info();
  const Shape shape(info.shape.begin(), info.shape.end() - (info.record.empty() ? 0 : 1));
  if (axes.value.size() != shape.size()) {
    refuse(axes.place, "'{}' has the shape ({}), so 'axes' needs {}, not {}", spec.name.value, fmt::join(shape, ", "),
           counted(std::ssize(shape), "name"), axes.value.size());
  }
  std::ranges::copy(axes.value, input.dims.begin());
  input.coordinates.assign(input.dims.size(), std::nullopt);
  input.auxiliaries = {};
}

void add_coordinate_inputs(const std::vector<StepSpec>& steps, Job& job, Inputs& all) {
  for (const StepSpec& step : steps) {
    if (const auto* repeat = std::get_if<RepeatSpec>(&step)) add_coordinate_inputs(repeat->steps, job, all);
    const auto* compute = std::get_if<ComputeSpec>(&step);
    if (compute == nullptr) continue;
    for_each_name(compute->value.root, [&](const ExprNode& node) {
      if (node.type != ExprNode::Type::kAttribute || (node.text != "values" && !is_calendar_field(node.text))) return;
      const std::string& dim = node.operands[0].text;
      const Name name{dim + "." + node.text, compute->value.place};
      const auto found = all.coordinates.find(dim);
      if (found == all.coordinates.end()) {
        if (!job.dims_with_coordinates.contains(dim) || all.origins.contains(dim)) return;
        compute->value.refuse_at(node.offset, fmt::format("the inputs' coordinates for '{0}' do not agree; make the "
                                                          "one that you mean an input, as in {0}: {{file: ...}}",
                                                          dim));
      }
      if (all.sources.contains(name.value)) return;
      try {
        all.sources[name.value] = field_of(found->second, dim, node.text);
      } catch (const Error& error) {
        compute->value.refuse_at(node.offset, error.message());
      }
      job.arrays.push_back({.name = name, .dims = {{{{dim, name.place}}, name.place}}});
    });
  }
}

std::map<std::string, Input> open_unsliced(const Job& job, const PlannedOutputs& planned, Inputs& all) {
  std::map<std::string, Input> inputs;
  std::vector<FileSet> sets;
  for (const ArraySpec& spec : job.arrays) {
    if (spec.role != Role::kInput) continue;
    if (spec.values || spec.given) {
      inputs[spec.name.value] = spec.values ? from_values(spec) : open_given(spec);
    } else {
      sets.push_back(open_files(spec, planned, all));
      calibrate_files(sets.back(), all);
    }
  }
  order_files(sets, all);
  for (FileSet& files : sets) {
    const std::string& name = files.spec->name.value;
    inputs[name] = join_files(std::move(files), all);
  }
  return inputs;
}

}  // namespace

void Input::pick(std::size_t axis, const Picks& picks) {
  source = selected(source, axis, picks);
  if (axis < coordinates.size()) {
    if (std::optional<Coordinates>& own = coordinates[axis]) own = picked(*own, picks);
  }
  if (axis < dims.size()) auxiliaries.pick(dims[axis].value, picks);
}

Inputs open_inputs(Job& job, Manifest manifest, const PlannedOutputs& planned, const FindCallees& find_callees,
                   Completeness completeness) {
  Inputs all{.manifest = std::move(manifest)};
  std::map<std::string, Input> unsliced = open_unsliced(job, planned, all);
  rename_extremes_of_values(job, unsliced);
  refuse_unpacking_by_hand(job, all);
  settle_packing(job, unsliced, find_callees, all);
  if (std::ranges::any_of(all.unpacked, [](const auto& entry) { return entry.second.is_integral; }))
    job.steps = with_results_apart(std::move(job.steps));
  if (keep_integers(job, unsliced, find_callees, all)) {
    all.origins.clear();
    unsliced = open_unsliced(job, planned, all);
  }
  std::map<std::string, Input> inputs;
  std::set<std::string> in_conditions;
  for (const ArraySpec& spec : job.arrays) {
    if (spec.role == Role::kInput && !spec.values)
      apply_sel(job, spec, inputs[spec.name.value] = apply_slice(job, spec, unsliced, in_conditions, all), all);
  }
  withdraw_implied_names(job, inputs, all);
  std::set<std::string> chosen_dims;
  for (ArraySpec& spec : job.arrays) {
    const std::string& name = spec.name.value;
    for (const Name& dim : spec.dims ? spec.dims->value : std::vector<Name>{}) chosen_dims.insert(dim.value);
    if (inputs.contains(name)) refuse_absent_parts(spec, unsliced.at(name), inputs.at(name), completeness);
    if (spec.axes) rename_axes(spec, inputs.at(name));
    if (inputs.contains(name)) spec.dims = {inputs.at(name).dims, spec.dims ? spec.dims->place : spec.name.place};
    if (in_conditions.contains(spec.name_in_job()) && !spec.axes && spec.slice.empty() && spec.dims &&
        spec.dims->value.size() == 1)
      unname_selector(spec, unsliced.at(name).source->info().shape[0], inputs);
  }
  reconcile_inputs(job, inputs, all);
  line_up(job, inputs, all);
  keep_lengths_as_numbers(job, chosen_dims, all);
  for (auto& [name, input] : inputs) {
    all.sources[name] = input.source;
    if (all.origins.contains(name)) all.auxiliaries[name] = std::move(input.auxiliaries);
  }
  compare_grids(job, all);
  add_coordinate_inputs(job.steps, job, all);
  std::sort(all.files.begin(), all.files.end());
  all.files.erase(std::unique(all.files.begin(), all.files.end()), all.files.end());
  for (const fs::path& file : all.files) {
    if (const std::string& warning = all.manifest.file(file).warning; !warning.empty()) all.warnings.push_back(warning);
  }
  std::set<std::string> seen;
  std::erase_if(all.warnings, [&](const std::string& warning) { return !seen.insert(warning).second; });
  return all;
}

std::string as_identifier(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return !is_identifier(std::string{'_', c}); }, '_');
  return is_identifier(text) ? text : "_" + text;
}

}  // namespace ferry::detail
