#include "run/output_files.hpp"

#include "bind/output_format.hpp"
#include "formats/tiff/ome_description.hpp"
#include "formats/writing/series.hpp"
#include "run/cf_metadata.hpp"
#include "run/encoded_outputs.hpp"
#include "run/netcdf_outputs.hpp"

namespace ferry::detail {
namespace {

bool is_for_packing(const Attribute& attribute) {
  static const Strings names{"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned",
                             "valid_range",  "valid_min",  "valid_max",  "dtype"};
  return std::ranges::count(names, attribute.name) > 0;
}

bool is_of_storage(const Attribute& attribute) {
  return attribute.name.starts_with("ferry_") || attribute.name == "_NCProperties" || attribute.name == "_nc3_strict" ||
         attribute.name.starts_with("_Quantize");
}

void add_missing(Attributes& to, const Attributes& from) {
  for (const Attribute& attribute : from) {
    if (!is_for_packing(attribute) && !is_of_storage(attribute) && find_attribute(to, attribute.name) == nullptr)
      to.push_back(attribute);
  }
}

void inherit_attributes(const Name& from, const Inputs& inputs, bool is_first, OutputLayout& layout) {
  const auto input = inputs.origins.find(from.value);
  if (input == inputs.origins.end())
    refuse(from.place, "'attrs_from' takes an input that has a file, and '{}' is not one", from.value);
  const fs::path& file = input->second.file;
  const Attributes& attributes = input->second.attributes;
  Attributes& own = layout.datasets.back().attributes;
  Attributes global =
      is_first && !file.empty() ? blame(from.place, [&] { return format_of(file).attributes(file); }) : Attributes{};
  for (Attribute& attribute : global) {
    const Attribute* given = find_attribute(own, attribute.name);
    if (given != nullptr && find_attribute(attributes, attribute.name) == nullptr) attribute = *given;
  }
  add_missing(layout.attributes, global);
  add_missing(own, attributes);
}

void set_global_attributes(const ArraySpec& spec, Attributes& all) {
  for (const Attribute& attribute : spec.global_attributes) {
    if (is_of_storage(attribute))
      refuse(spec.name.place, "the attribute '{}' is for ferry or for netCDF to set", attribute.name);
    std::erase_if(all, [&](const Attribute& other) { return other.name == attribute.name; });
    all.push_back(attribute);
  }
}

void set_labels(const Program& program, const Array& array, OutputLayout& layout) {
  for (const auto& [name, labels] : array.spec.labels) {
    Auxiliary text{.name = name.value, .values = {nullptr, labels.attributes, labels.values}};
    for (const Name& dim : labels.dims) {
      text.dims.push_back(dim.value);
      text.shape.push_back(program.dims[program.dim_named(dim)].size);
    }
    const std::string count = counted(std::ssize(labels.values), "label");
    // Whether there are as many as the dim is long shows only once that is known.
    if (std::ranges::any_of(labels.dims,
                            [&](const Name& dim) { return program.has_trial_length({program.dim_named(dim)}); }))
      continue;
    if (text.dims == Strings{name.value}) {
      if (std::ssize(labels.values) != text.shape[0])
        refuse(name.place, "the dim '{}' is {} long, and has {}", name.value, text.shape[0], count);
      const auto has_it = [&](const OutputDataset& dataset) { return std::ranges::count(dataset.dims, text.name) > 0; };
      if (std::ranges::any_of(layout.datasets, has_it)) {
        layout.coordinates[name.value] = std::move(text.values);
        continue;
      }
      layout.coordinates.erase(name.value);
    }
    if (std::ssize(labels.values) != volume(text.shape))
      refuse(name.place, "'{}' has the shape ({}), and {}", name.value, fmt::join(text.shape, ", "), count);
    if (std::ranges::count(layout.datasets, "/" + name.value, &OutputDataset::name) > 0)
      refuse(name.place, "the file has a dataset '{}' already; give the labels another name", name.value);
    std::erase_if(layout.auxiliaries, [&](const Auxiliary& other) { return other.name == text.name; });
    layout.auxiliaries.push_back(std::move(text));
  }
}

// A file has one set of coordinates for a dim.
void turn_coordinates(const Program& program, OutputFile& file, Strings& warnings) {
  Directions all;
  for (const ArrayId id : file.arrays) {
    const Array& array = program.arrays[id];
    Directions own = array.directions;
    for (const DimId dim : array.dims) own.try_emplace(dim, Direction::kForward);
    merge_directions(all, own);
  }
  for (const auto& [dim, direction] : all) {
    const std::string& name = program.dims[dim].name;
    const auto found = file.layout.coordinates.find(name);
    if (found == file.layout.coordinates.end() || direction == Direction::kForward) continue;
    if (direction == Direction::kReversed) {
      found->second = reversed(found->second);
      continue;
    }
    file.layout.coordinates.erase(found);
    if (std::ranges::any_of(file.arrays, [&](ArrayId id) { return program.arrays[id].name() == name; })) continue;
    warnings.push_back(
        fmt::format("{0}: '{1}' gets no coordinates for '{2}', because what it holds is reordered along that, or only "
                    "partly flipped; an output named '{2}' would give it some",
                    file.name.place.str(), file.name.value, name));
  }
}

bool has_other_pages_than_plain_tiff(const OutputFile& file) {
  return tiff::is_ome_name(file.path) &&
         !tiff::Paging(file.path, Series(file.path, file.layout.datasets[0]).image()).axes.ends_with("yx");
}

std::vector<fs::path> members_of(const OutputFile& file, bool has_trial_lengths) {
  if (!file.format->is_for_images()) return {file.path};
  const Series series(file.path, file.layout.datasets[0]);
  constexpr Index kMostOfATrial = 100000;
  if (has_trial_lengths && series.count() > kMostOfATrial) fail("this would be {} files", series.count());
  std::vector<fs::path> members;
  for (Index i = 0; i < series.count(); ++i) members.push_back(series.file(i));
  return members;
}

}  // namespace

std::vector<OutputFile> output_files(const Program& program, Inputs& inputs, bool is_first) {
  std::vector<OutputFile> files;
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    const ArraySpec& spec = program.arrays[id].spec;
    if (spec.role != Role::kOutput || spec.is_output_in_memory()) continue;
    const Format& format = format_named_by(spec.file.value);
    const fs::path name = spec.file.value;
    const fs::path path =
        inputs.manifest.output_path(format.is_folder() && !name.has_filename() ? name.parent_path() : name);
    const auto known = std::ranges::find(files, path, &OutputFile::path);
    if (known != files.end() && format.is_for_images())
      refuse(spec.file.place, "a {} output holds one array, and '{}' has '{}' already", format.name(), spec.file.value,
             program.arrays[known->arrays[0]].shown_name());
    OutputFile& file = known == files.end() ? files.emplace_back(OutputFile{spec.file, path, {}, &format}) : *known;
    file.arrays.push_back(id);
    file.layout.datasets.push_back(dataset_of(program, program.arrays[id]));
    set_global_attributes(spec, file.layout.attributes);
    if (spec.attributes_from) inherit_attributes(*spec.attributes_from, inputs, is_first, file.layout);
  }
  for (OutputFile& file : files) {
    file.members = blame(file.name.place, [&] {
      return members_of(file, program.has_trial_length(program.arrays[file.arrays[0]].dims));
    });
    if (has_other_pages_than_plain_tiff(file)) inputs.corrections.insert(Correction::kMicroscopeAxes);
    file.layout.coordinates = inputs.coordinates;
    turn_coordinates(program, file, inputs.warnings);
    for (const ArrayId id : file.arrays) set_labels(program, program.arrays[id], file.layout);
    blame(file.name.place, [&] { add_cf_metadata(program, inputs, file); });
    add_default_marks(program, file);
    choose_unlimited_dims(program, inputs, file);
  }
  return files;
}

void take_series_from_disk(const Program& outline, std::vector<OutputFile>& files, const World& world) {
  for (OutputFile& file : files) {
    const Dims& dims = outline.arrays[file.arrays[0]].dims;
    if (!file.format->is_for_images() || !outline.has_trial_length(dims)) continue;
    OutputDataset& dataset = file.layout.datasets[0];
    dataset.info.shape = unpack<Index>(world.on_first([&] {
      const Series series(file.path, dataset);
      Shape shape = dataset.info.shape;
      for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        if (outline.dims[dims[axis]].bound) shape[axis] = series.length_on_disk(axis).value_or(shape[axis]);
      }
      return pack(shape);
    }));
    world.agree([&] { file.members = members_of(file, false); });
  }
}

void add_planned(const OutputFile& file, PlannedOutputs& planned) {
  const bool is_image = file.format->is_for_images();
  for (OutputDataset dataset : file.layout.datasets) {
    if (is_image) dataset = Series(file.path, dataset).image();
    if (is_image) dataset.info.chunk.clear();
    FoundDataset found{{.source = constant(dataset.info, {}), .attributes = dataset.attributes}};
    for (const std::string& dim : dataset.dims) {
      found.dataset.scales.push_back({.name = dim, .is_unlimited = std::ranges::count(dataset.unlimited, dim) > 0});
      const bool is_own = std::ranges::count(file.layout.datasets, "/" + dim, &OutputDataset::name) > 0;
      const bool is_known = !is_image && !is_own && file.layout.coordinates.contains(dim);
      found.coordinates.push_back(is_known ? std::optional(file.layout.coordinates.at(dim)) : std::nullopt);
    }
    found.dataset.scales.resize(dataset.info.shape.size());
    if (tiff::is_ome_name(file.path)) found = {tiff::as_read_back({file.path, dataset}, dataset, file.layout), {}};
    for (const fs::path& member : file.members) planned[{member, is_image ? "" : dataset.name}] = found;
  }
  for (const Auxiliary& variable : file.layout.auxiliaries) {
    if (is_image || !variable.values.source) continue;
    FoundDataset& found = planned[{file.path, "/" + variable.name}] = {
        .dataset = {.source = variable.values.source, .attributes = variable.values.attributes}, .is_auxiliary = true};
    for (const std::string& dim : variable.dims) {
      found.dataset.scales.push_back({dim});
      const auto known = file.layout.coordinates.find(dim);
      found.coordinates.push_back(known == file.layout.coordinates.end() ? std::nullopt : std::optional(known->second));
    }
  }
}

}  // namespace ferry::detail
