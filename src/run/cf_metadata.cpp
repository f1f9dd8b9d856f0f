#include "run/cf_metadata.hpp"

#include "core/checked.hpp"
#include "formats/hdf5/format.hpp"
#include "input/coordinates.hpp"
#include "metadata/dated_labels.hpp"
#include "metadata/longitudes.hpp"
#include "metadata/references.hpp"
#include "run/carrier.hpp"
#include "run/stale_attributes.hpp"
#include "run/time_axis.hpp"

namespace ferry::detail {
namespace {

class FileDescription {
 public:
  FileDescription(const Program& program, Inputs& inputs, OutputFile& file)
      : program_(program),
        inputs_(inputs),
        file_(file),
        layout_(file.layout),
        is_netcdf_(file.format == &netcdf4_format()),
        names_(file.layout, inputs.manifest, file.path),
        carrier_(program, inputs, file, names_) {
    for (const OutputDataset& dataset : layout_.datasets) {
      for (const std::string& dim : dataset.dims) {
        if (layout_.coordinates.contains(dim) && names_.output_named(dim) == nullptr &&
            std::ranges::count(dims_, dim) == 0)
          dims_.push_back(dim);
      }
    }
  }

  void write() {
    for (auto& [dim, coordinates] : layout_.coordinates) {
      std::erase_if(coordinates.attributes, [](const Attribute& attribute) { return is_reference(attribute.name); });
      drop_ranges(coordinates.attributes);
    }
    std::vector<Attributes> references(file_.arrays.size());
    if (!file_.format->is_for_images()) {
      for (const std::string& dim : dims_)
        program_.made_dims.contains(dim) ? describe_made(dim) : carrier_.carry_for(dim);
      for (std::size_t i = 0; i < references.size(); ++i) references[i] = carrier_.carry_for(i);
    }
    settle_time_axis(references);
    for (std::size_t i = 0; i < references.size(); ++i) settle_attributes(i, references[i]);
    names_.finish();
    settle_global_attributes();
    if (is_netcdf_) follow_conventions();
  }

 private:
  // Those of any dim that has coordinates, whether or not the file has it.
  std::optional<Auxiliary> bounds_along(const std::string& dim) {
    const auto coordinates = inputs_.coordinates.find(dim);
    if (coordinates == inputs_.coordinates.end() || !coordinates->second.source) return std::nullopt;
    const auto made = program_.made_dims.find(dim);
    if (made == program_.made_dims.end()) return carrier_.bounds_along(dim, coordinates->second);
    const auto& [from, length, groups, fields] = made->second;
    const Index count = size_of(coordinates->second);
    const auto source = program_.dims[checked(program_.find_dim(dim))].source;
    if (length == 0 || count == 0 || !source || !inputs_.coordinates.contains(from)) return std::nullopt;
    std::optional<Auxiliary> cells = bounds_along(from);
    // As in CDO, blocks of instants run from the first to the last.
    const Coordinates& centres = inputs_.coordinates.at(from);
    if (cells ? cells->name == "climatology" : !is_time(centres)) return std::nullopt;
    SourcePtr ends = cells ? cells->values.source : decoded(centres).source;
    if (source->second == Direction::kReversed) ends = selected(ends, 0, {size_of(centres) - 1, -1, size_of(centres)});
    const NumberReader means = values_of(coordinates->second);
    const bool is_falling = count > 1 && exactly(means[0]) > exactly(means[1]);
    return Auxiliary{dim + "_bnds",
                     {dim, cells ? cells->dims.back() : kVertexMark + std::string("bnds")},
                     {count, 2},
                     {bounds_of_blocks(ends, length, count, is_falling)}};
  }

  [[nodiscard]] bool is_reversed(const std::string& dim) const {
    return std::ranges::any_of(file_.arrays, [&, id = checked(program_.find_dim(dim))](ArrayId array) {
      const Directions& all = program_.arrays[array].directions;
      return all.contains(id) && all.at(id) == Direction::kReversed;
    });
  }

  std::string add_along(const std::string& dim, Auxiliary variable) {
    if (is_reversed(dim)) variable = picked(variable, dim, {variable.shape[0] - 1, -1, variable.shape[0]});
    const std::string origin = "made " + variable.name;
    return names_.add(std::move(variable), origin).first;
  }

  std::string add_bounds(const std::string& name, const std::string& dim, const Coordinates& ends) {
    return add_along(dim, {name + "_bnds", {dim, kVertexMark + std::string("bnds")}, ends.source->info().shape, ends});
  }

  void describe_made(const std::string& dim) {
    Coordinates& coordinates = layout_.coordinates.at(dim);
    const MadeDim& made = program_.made_dims.at(dim);
    drop_spacing(coordinates.attributes);
    forget_dates(coordinates.attributes);
    if (!coordinates.source) return;
    if (const auto bounds = bounds_along(dim)) set_text(coordinates.attributes, "bounds", add_along(dim, *bounds));
    if (!is_netcdf_ || !made.groups || is_time(coordinates) || !inputs_.coordinates.contains(made.from)) return;
    const std::optional<Auxiliary> cells = bounds_along(made.from);
    const auto axis = time_axis_of(inputs_.coordinates.at(dim), made, inputs_.coordinates.at(made.from),
                                   cells ? cells->values.source : nullptr, cells && cells->name == "climatology");
    if (!axis) return;
    axes_[dim] = *axis;
    std::ranges::copy(axis->for_labels, std::back_inserter(coordinates.attributes));
  }

  // CDO skips a variable that has its time axis anywhere but first.
  [[nodiscard]] bool is_always_first(const std::string& dim) const {
    return std::ranges::all_of(layout_.datasets, [&](const OutputDataset& dataset) {
      return std::ranges::count(dataset.dims, dim) == 0 || dataset.dims[0] == dim;
    });
  }

  // Steps in time that are made from a file's records are records too, so that NCO can join them. netCDF-3 takes one
  // such dim.
  void keep_unlimited(const std::string& dim) {
    const std::string& from = program_.made_dims.at(dim).from;
    const auto lists_them = [&](ArrayId id) { return program_.arrays[id].spec.unlimited.has_value(); };
    const auto has_records = [](const OutputDataset& dataset) { return !dataset.unlimited.empty(); };
    if (!inputs_.unlimited.contains(from) || std::ranges::any_of(layout_.datasets, has_records) ||
        names_.is_dim(from) || !is_time(layout_.coordinates.at(dim)) || !is_always_first(dim) ||
        std::ranges::any_of(file_.arrays, lists_them))
      return;
    for (OutputDataset& dataset : layout_.datasets) {
      if (!dataset.dims.empty() && dataset.dims[0] == dim) dataset.unlimited.push_back(dim);
    }
  }

  void settle_time_axis(std::vector<Attributes>& references) {
    for (const std::string& dim : dims_) {
      Coordinates& labels = layout_.coordinates.at(dim);
      const bool is_axis = has_dates(labels) && is_netcdf_ && is_always_first(dim);
      if (has_dates(labels) && !is_axis) erase_attributes(labels.attributes, {"bounds", "climatology"});
      if (is_axis) labels = with_dates(labels);
      const auto axis = axes_.find(dim);
      if (axis == axes_.end() || !is_always_first(dim)) continue;
      const TimeAxis& own = axis->second;
      if (is_axis && own.label_bounds) {
        Coordinates ends{own.label_bounds};
        if (const Attribute* scale = find_attribute(labels.attributes, "scale_factor")) ends.attributes = {*scale};
        // As in CDO's own climatologies. The IOOS checker of CF cannot read these units beside `climatology`.
        set_text(labels.attributes, "bounds", add_bounds(dim, dim, ends));
        continue;
      }
      Auxiliary dates{dim + "_time", {dim}, own.dates.source->info().shape, own.dates};
      set_text(dates.values.attributes, "standard_name", "time");
      set_text(dates.values.attributes, own.is_climatology ? "climatology" : "bounds",
               add_bounds(dates.name, dim, {own.bounds}));
      const std::string name = add_along(dim, dates);
      for (std::size_t i = 0; i < references.size(); ++i) {
        if (std::ranges::count(layout_.datasets[i].dims, dim) > 0)
          set_text(references[i], "coordinates", std::string(trim(text_of(references[i], "coordinates") + " " + name)));
      }
    }
    for (auto& [dim, coordinates] : layout_.coordinates) forget_dates(coordinates.attributes);
  }

  // What an inherited attribute names must be an output beside it. What the input had is in `references`.
  [[nodiscard]] std::optional<Attribute> with_outputs_only(const Attribute& attribute,
                                                           const OutputDataset& dataset) const {
    const bool may_have_more_dims = attribute.name != "coordinates" && attribute.name != "cell_measures";
    return renamed(attribute, [&](const std::string& path) -> std::optional<std::string> {
      const fs::path name = fs::path(dataset.name).replace_filename(fs::path(path).filename());
      const auto other = std::ranges::find(layout_.datasets, name.string(), &OutputDataset::name);
      const auto is_shared = [&](const std::string& dim) { return std::ranges::count(dataset.dims, dim) > 0; };
      if (other == layout_.datasets.end() || !(may_have_more_dims || std::ranges::all_of(other->dims, is_shared)))
        return std::nullopt;
      return name.filename();
    });
  }

  void settle_attributes(std::size_t number, Attributes references) {
    OutputDataset& dataset = layout_.datasets[number];
    const ArraySpec& spec = program_.arrays[file_.arrays[number]].spec;
    const auto is_own = [&](const Attribute& attribute) {
      return find_attribute(spec.attributes, attribute.name) != nullptr;
    };
    const auto from =
        spec.attributes_from ? inputs_.auxiliaries.find(spec.attributes_from->value) : inputs_.auxiliaries.end();
    const bool is_coordinate = dataset.dims.size() == 1 && dataset.name == "/" + dataset.dims[0];
    if (!references.empty() && (is_coordinate || is_described_by_others(dataset))) references.clear();
    Attributes kept;
    for (const Attribute& attribute : dataset.attributes) {
      Attributes inherited{attribute};
      drop_ranges(inherited);
      if (is_own(attribute)) {
        const bool can_be_unset =
            is_reference(attribute.name) || attribute.name == "standard_name" || attribute.name == "cell_methods";
        if (!can_be_unset || attribute.texts != Strings{""}) kept.push_back(attribute);
      } else if (is_reference(attribute.name) && !attribute.texts.empty()) {
        const auto own = with_outputs_only(attribute, dataset);
        if (own && find_attribute(references, attribute.name) == nullptr) kept.push_back(*own);
      } else if (attribute.name == "cell_methods" && from != inputs_.auxiliaries.end()) {
        const Strings scalars = split(text_of(references, "coordinates"), " ");
        const auto methods = cell_methods_for(join(attribute.texts), from->second, [&](const std::string& dim) {
          return std::ranges::count(dataset.dims, dim) + std::ranges::count(scalars, dim) > 0;
        });
        if (methods) set_text(kept, attribute.name, *methods);
      } else if (!inherited.empty()) {
        kept.push_back(attribute);
      }
    }
    std::ranges::copy_if(references, std::back_inserter(kept), std::not_fn(is_own));
    dataset.attributes = std::move(kept);
  }

  // Bounds have no coordinates of their own.
  [[nodiscard]] bool is_described_by_others(const OutputDataset& dataset) const {
    const auto names_it = [&](const Attributes& attributes) {
      return "/" + text_of(attributes, "bounds") == dataset.name ||
             "/" + text_of(attributes, "climatology") == dataset.name;
    };
    return std::ranges::any_of(layout_.datasets, names_it, &OutputDataset::attributes) ||
           std::ranges::any_of(layout_.coordinates,
                               [&](const auto& entry) { return names_it(entry.second.attributes); });
  }

  void settle_global_attributes() {
    LostExtents lost;
    Attributes own;
    for (const ArrayId id : file_.arrays) {
      const ArraySpec& spec = program_.arrays[id].spec;
      for (const Attribute& attribute : spec.global_attributes) own.push_back(attribute);
      if (!spec.attributes_from || !inputs_.auxiliaries.contains(spec.attributes_from->value)) continue;
      const Auxiliaries& from = inputs_.auxiliaries.at(spec.attributes_from->value);
      const auto lose = [&](const std::string& dim) { (from.times.contains(dim) ? lost.time : lost.space) = true; };
      std::ranges::for_each(from.changed, lose);
      for (const std::string& dim : from.dims) {
        if (!names_.is_dim(dim) || names_.output_named(dim) != nullptr) lose(dim);
      }
      // Each file states its own time, whatever they are joined along.
      lost.time |= inputs_.origins.at(spec.attributes_from->value).joined.size() > 1;
      for (const Attribute& attribute : spec.attributes) {
        if (std::ranges::count(layout_.attributes, attribute) > 0) own.push_back(attribute);
      }
    }
    std::erase_if(layout_.attributes, [&](const Attribute& attribute) {
      return is_stale_global(attribute, lost) && find_attribute(own, attribute.name) == nullptr;
    });
  }

  void follow_conventions() {
    bool is_cf = false;
    for (auto& [dim, coordinates] : layout_.coordinates) {
      if (!names_.is_dim(dim) || names_.output_named(dim) != nullptr) continue;
      Attributes& attributes = coordinates.attributes;
      drop_unused_marks(coordinates);
      if (program_.made_dims.contains(dim)) keep_unlimited(dim);
      is_cf |= is_time(coordinates) || is_longitude(coordinates, "");
      if (program_.coordinates.contains(dim) && text_of(attributes, "long_name").empty() &&
          (axes_.contains(dim) || text_of(attributes, "standard_name").empty()))
        set_text(attributes, "long_name", dim);
      for (Auxiliary& variable : layout_.auxiliaries) {
        if (variable.name == text_of(attributes, "bounds")) drop_unused_marks(variable.values);
      }
    }
    for (std::size_t i = 0; i < file_.arrays.size(); ++i) {
      for (const char* name : {"coordinates", "grid_mapping"}) {
        is_cf |= find_attribute(layout_.datasets[i].attributes, name) != nullptr &&
                 find_attribute(program_.arrays[file_.arrays[i]].spec.attributes, name) == nullptr;
      }
    }
    if (is_cf && find_attribute(layout_.attributes, "Conventions") == nullptr)
      set_text(layout_.attributes, "Conventions", "CF-1.9");
  }

  const Program& program_;
  Inputs& inputs_;
  OutputFile& file_;
  OutputLayout& layout_;
  bool is_netcdf_;
  AuxiliaryNames names_;
  Carrier carrier_;
  Strings dims_;  // Those of the file that have coordinates from elsewhere than an output.
  std::map<std::string, TimeAxis> axes_;
};

}  // namespace

void add_cf_metadata(const Program& program, Inputs& inputs, OutputFile& file) {
  FileDescription(program, inputs, file).write();
}

}  // namespace ferry::detail
