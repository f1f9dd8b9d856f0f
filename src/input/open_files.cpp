// Opening an input's files.
#include <fmt/format.h>

#include <fnmatch.h>
#include "core/checked.hpp"
#include "input/part.hpp"
#include "metadata/dated_labels.hpp"

namespace ferry::detail {
namespace {

std::vector<Name> dims_of(const ArraySpec& spec, const Part& first) {
  const DatasetInfo& info = first.dataset.source->info();
  const Shape shape(info.shape.begin(), info.shape.end() - (info.record.empty() ? 0 : 1));
  std::vector<Name> dims;
  if (spec.dims) {
    dims = spec.dims->value;
    if (spec.stack && !dims.empty() && dims[0].value == spec.stack->value) dims.erase(dims.begin());
    if (dims.size() != shape.size()) {
      refuse(spec.dims->place, "'{}' has the shape ({}), so 'dims' needs {}, not {}", spec.shown_name(),
             fmt::join(shape, ", "), counted(std::ssize(shape), "name"), dims.size());
    }
  }
  for (std::size_t i = dims.size(); i < info.shape.size(); ++i) {
    const std::string& scale = first.dataset.scales[i].name;
    const std::string name = scale.empty() ? "" : as_identifier(scale);
    const bool is_taken = std::any_of(dims.begin(), dims.end(), [&](const Name& dim) { return dim.value == name; });
    dims.push_back({is_taken ? "" : name, spec.name.place});
  }
  return dims;
}

// With several files they might be any, so the files could be neither ordered nor compared.
void note_unreadable(const ArraySpec& spec, const std::vector<Name>& dims, const FoundDataset& found, bool is_alone,
                     Inputs& all) {
  for (const auto& [axis, cause] : found.unreadable) {
    const std::string& dim = axis < dims.size() ? dims[axis].value : found.dataset.scales[axis].name;
    if (!is_alone && !spec.aligns_by_position) {
      refuse(spec.name.place,
             "the files' coordinates along '{}' cannot be compared: {}. Add 'align: position' to join them as they are",
             dim, cause);
    }
    all.origins[spec.name.value].unreadable[dim] = cause;
    all.warnings.push_back(fmt::format("{}; so '{}' has no coordinates", cause, dim));
  }
}

const FoundDataset& find_dataset(const ArraySpec& spec, const Name& file, const PlannedOutputs& planned, Inputs& all) {
  for (const std::string& name : planned.empty() ? Strings{} : Strings{spec.dataset.value, ""}) {
    const fs::path path = true_path(file.value);
    if (const auto found = planned.find({path.has_filename() ? path : path.parent_path(), name});
        found != planned.end())
      return found->second;
  }
  try {
    const FoundDataset& stored = all.manifest.dataset({file.value, spec.dataset.value, spec.field});
    if (stored.dataset.own_packing.empty() || spec.unpack == false) return stored;
    return all.manifest.dataset({file.value, spec.dataset.value, kUnpackedField});
  } catch (const Error& error) {
    if (!error.place().file.empty() || error.status() == Status::kStopped) throw;
    std::error_code missing;
    refuse(fs::is_regular_file(file.value, missing) ? spec.dataset.place : file.place, "{}", error.message());
  }
}

// A store's only image answers to any name, so that an input needs no `dataset`. But a name that the job spells out may
// be a mistake for another array's. Python's default is `data`.
void refuse_unknown_image(const ArraySpec& spec, const OpenedDataset& dataset) {
  const std::string& name = spec.dataset.value;
  if (dataset.files.empty() || name == "/" + spec.name_in_job() || name == "/data") return;
  const auto is_inside = [&](const fs::path& folder) {
    return dataset.files[0].native().starts_with((folder / "").native());
  };
  const fs::path named = dataset.home / name.substr(1);
  if (dataset.files[0] == dataset.home || !is_inside(dataset.home) || dataset.files[0] == named || is_inside(named))
    return;
  refuse(spec.dataset.place,
         "'{}' has nothing called '{}'; leave 'dataset' out for its image, or give a path such as 'labels{}'",
         dataset.home.string(), name.substr(1), name);
}

Part part_of(const ArraySpec& spec, const Name& file, const FoundDataset& found, Inputs& all) {
  const OpenedDataset& dataset = found.dataset;
  all.files.insert(all.files.end(), dataset.files.begin(), dataset.files.end());
  for (const fs::path& path : dataset.describing_files)
    all.describing_files[path] = all.manifest.file(path).stamp.substr(path.native().size());
  refuse_unknown_image(spec, dataset);
  const auto concerns_it = [&](Correction each) {
    if (each == Correction::kTiffUnpacking) return spec.unpack.value_or(true);
    if (each == Correction::kOldNetcdf) return spec.unpack != false || !dataset.padding.empty();
    return each != Correction::kUnpackingRules || spec.unpack == true;  // Without the key, those were never applied.
  };
  std::ranges::copy_if(dataset.corrections, std::inserter(all.corrections, all.corrections.end()), concerns_it);
  all.warnings.insert(all.warnings.end(), dataset.warnings.begin(), dataset.warnings.end());
  if (spec.type && !dataset.source->info().record.empty())
    refuse(spec.name.place, "'{}' holds records, which have no 'dtype'; pick a member with 'field'", spec.shown_name());
  Part part{file, dataset, {}, found.coordinates, found.bounded_axis};
  for (std::optional<Coordinates>& own : part.coordinates) {
    if (own) own = as_labels(std::move(*own));
  }
  return part;
}

// With `dims` the files may call an axis what they like, but a name that has moved still means a transposed file.
void check_dims(const ArraySpec& spec, const Part& first, const Part& other) {
  const auto names_of = [](const Part& part) {
    Strings names;
    for (const Scale& scale : part.dataset.scales) names.push_back(scale.name);
    return names;
  };
  const Strings a = names_of(first);
  const Strings b = names_of(other);
  for (std::size_t i = 0; a.size() == b.size() && i < a.size(); ++i) {
    if (b[i].empty() || a[i] == b[i]) continue;
    if (std::count(a.begin(), a.end(), b[i]) == 0 && (spec.dims || a[i].empty())) continue;
    refuse(other.file.place, "the files cannot be joined: '{}' has the dims [{}], but '{}' has [{}]", other.file.value,
           join(b), first.file.value, join(a));
  }
}

// The files of earlier jobs that a pattern will match.
std::vector<Name> planned_files(const ArraySpec& spec, const PlannedOutputs& planned) {
  std::vector<Name> files;
  if (planned.empty() || spec.files.size() != 1 || (!spec.concat && !spec.stack)) return files;
  const std::string pattern = true_path(spec.files[0].value);
  for (const auto& [key, dataset] : planned) {
    if (::fnmatch(pattern.c_str(), key.first.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0 &&
        (key.second.empty() || key.second == spec.dataset.value))
      files.push_back({key.first, spec.files[0].place});
  }
  return files;
}

}  // namespace

Input open_given(const ArraySpec& spec) {
  const auto& given = checked(spec.given);
  Part part{{}, {.source = borrowed({given.shape, given.type}, given.data)}};
  part.dataset.scales.resize(given.shape.size());
  return {part.dataset.source, dims_of(spec, part), {given.shape.size(), std::nullopt}};
}

FileSet open_files(const ArraySpec& spec, const PlannedOutputs& planned, Inputs& all) {
  std::vector<Name> names;
  try {
    names = all.manifest.files_of(spec);
  } catch (const Error&) {
    if (names = planned_files(spec, planned); names.empty()) throw;
  }
  FileSet files{.spec = &spec, .planned = &planned};
  for (const Name& name : names) {
    const FoundDataset& found = find_dataset(spec, name, planned, all);
    files.parts.push_back(part_of(spec, name, found, all));
    if (files.parts.size() == 1) files.dims = dims_of(spec, files.parts[0]);
    note_unreadable(spec, files.dims, found, names.size() == 1, all);
  }
  const std::optional<Name>& along = spec.concat ? spec.concat : spec.stack;
  if (!along) return files;
  const auto axis = std::ranges::find(files.dims, along->value, &Name::value);
  if (spec.stack.has_value() != (axis == files.dims.end())) {
    refuse(along->place, "'{}' {} the dim '{}'; {}", spec.shown_name(), spec.stack ? "already has" : "does not have",
           along->value,
           spec.stack ? "'stack' makes a new first dim, and 'concat' joins along one"
                      : "name its axes with 'dims', or make a new one with 'stack'");
  }
  if (spec.concat) files.concat_axis = axis - files.dims.begin();
  for (const Part& part : files.parts) check_dims(spec, files.parts[0], part);
  return files;
}

}  // namespace ferry::detail
