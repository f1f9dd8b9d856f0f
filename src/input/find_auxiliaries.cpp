// Finding the variables that an input's attributes name, and joining those of its files.
#include "core/promotion.hpp"
#include "input/coordinates.hpp"
#include "input/part.hpp"
#include "io/mosaic.hpp"
#include "metadata/dated_labels.hpp"
#include "metadata/references.hpp"

namespace ferry::detail {
namespace {

// One rank writes these, so a formula's terms and the cells' measures are left behind if they are bulk data.
constexpr std::size_t kLargestTermBytes = std::size_t{256} << 20U;
constexpr Index kMostVertices = 1024;
constexpr std::size_t kMostAuxiliaries = 256;

// CF looks for a plain name in the variable's group, and then in each one above it.
std::vector<fs::path> places_of(const std::string& name, const fs::path& group) {
  if (name.find('/') != std::string::npos) return {(group / name).lexically_normal()};
  std::vector<fs::path> places{group / name};
  for (fs::path above = group; above.has_relative_path();) places.push_back((above = above.parent_path()) / name);
  return places;
}

fs::path absolute_name(const std::string& name) { return (fs::path("/") / name).lexically_normal(); }

class AuxiliaryFinder {
 public:
  AuxiliaryFinder(const FileSet& files, const Input& input, Inputs& all)
      : files_(files), spec_(*files.spec), first_(files.parts[0]), input_(input), all_(all) {}

  Auxiliaries run() {
    for (const Name& dim : input_.dims) found_.dims.push_back(dim.value);
    if (const auto& along = spec_.concat ? spec_.concat : spec_.stack; along && files_.parts.size() > 1)
      found_.changed.insert(along->value);
    if (spec_.stack) found_.times.insert(spec_.stack->value);
    Strings coordinates = add_dims();
    const fs::path path = absolute_name(spec_.dataset.value);
    keys_[path] = std::nullopt;
    for (const char* name : {"coordinates", "grid_mapping", "cell_measures"}) {
      const Attribute* given = find_attribute(first_.dataset.attributes, name);
      const auto own = given == nullptr ? std::nullopt : followed(*given, path, nullptr);
      if (own) found_.references.push_back(*own);
    }
    coordinates.insert(coordinates.begin(), text_of(found_.references, "coordinates"));
    set_text(found_.references, "coordinates", join(coordinates, " "));
    return std::move(found_);
  }

 private:
  /// Why a variable is wanted.
  struct Use {
    std::string attribute;
    fs::path owner_path;
    const Auxiliary* owner = nullptr;  // Null for the input itself.

    [[nodiscard]] bool is_bounds() const { return attribute == "bounds" || attribute == "climatology"; }
    [[nodiscard]] bool may_have_vertices() const {
      return is_bounds() || (owner != nullptr && !owner->dims.empty() && owner->dims.back().starts_with(kVertexMark));
    }
  };

  // Gives the names of those that have coordinates.
  Strings add_dims() {
    std::vector<std::pair<std::string, fs::path>> added;
    for (std::size_t i = 0; i < files_.dims.size(); ++i) {
      const std::string& dim = files_.dims[i].value;
      if (dim.empty()) continue;
      const Scale& scale = first_.dataset.scales[i];
      const auto& values = input_.coordinates[i + (spec_.stack ? 1 : 0)];
      found_.dims_by_stored_name[scale.name.empty() ? dim : scale.name] = dim;
      if (is_time_axis(values.value_or(Coordinates{}), dim)) found_.times.insert(dim);
      const fs::path path = absolute_name(scale.coordinates.empty() ? scale.name : scale.coordinates);
      if (!scale.coordinates.empty() || values) keys_[path] = values ? std::optional(dim) : std::nullopt;
      if (!values) continue;
      found_.variables[dim] = {"", {dim}, {size_of(*values)}, *values};
      added.emplace_back(dim, path);
    }
    Strings names;
    for (const auto& [dim, path] : added) {
      follow_references(found_.variables.at(dim), path);
      names.push_back(dim);
    }
    return names;
  }

  void follow_references(Auxiliary& variable, const fs::path& path) {
    Attributes kept;
    for (const Attribute& attribute : variable.values.attributes) {
      const bool is_followed =
          attribute.name == "bounds" || attribute.name == "climatology" || attribute.name == "formula_terms";
      if (!is_reference(attribute.name)) kept.push_back(attribute);
      if (const auto own = is_followed ? followed(attribute, path, &variable) : std::nullopt) kept.push_back(*own);
    }
    variable.values.attributes = std::move(kept);
  }

  std::optional<Attribute> followed(const Attribute& attribute, const fs::path& path, const Auxiliary* owner) {
    return renamed(attribute, [&](const std::string& name) -> std::optional<std::string> {
      for (const fs::path& place : places_of(name, path.parent_path())) {
        if (const auto known = keys_.find(place); known != keys_.end()) return known->second;
        if (keys_.size() >= kMostAuxiliaries) break;
        if (stored(first_, place)) return add(place, {attribute.name, path, owner});
      }
      return std::nullopt;
    });
  }

  std::optional<std::string> add(const fs::path& path, const Use& use) {
    std::optional<std::string>& key = keys_[path];
    auto variable = in_part(first_, path, use);
    if (variable && use.attribute != "grid_mapping") variable = of_all_parts(*variable, path, use);
    if (variable && use.attribute == "grid_mapping" && !difference_in_parts(*variable, path, use).empty())
      return std::nullopt;
    const bool is_optional = use.attribute == "cell_measures" || use.attribute == "formula_terms";
    if (!variable || (is_optional && bytes_of(*variable) > kLargestTermBytes)) return std::nullopt;
    key = fmt::format("#{}", keys_.size());  // No dim has such a name.
    follow_references(found_.variables[*key] = std::move(*variable), path);
    return key;
  }

  std::optional<Auxiliary> stored(const Part& part, const fs::path& path) {
    if (!part.dataset.files.empty()) {
      const FoundVariable& found = all_.manifest.variable(part.file.value, path);
      all_.describing_files.insert(found.files.begin(), found.files.end());
      return found.variable;
    }
    const fs::path file = true_path(part.file.value);
    const auto planned = files_.planned->find({file.has_filename() ? file : file.parent_path(), path});
    if (planned == files_.planned->end() || !planned->second.is_auxiliary) return std::nullopt;
    const OpenedDataset& dataset = planned->second.dataset;
    Auxiliary variable{path.filename(), {}, dataset.source->info().shape, {dataset.source, dataset.attributes}};
    for (const Scale& scale : dataset.scales) variable.dims.push_back(scale.name);
    return variable;
  }

  // Plain HDF5 names no dims, so there the lengths tell: those of the last axes, or of the only axis that long.
  static std::optional<std::size_t> axis_for(const Part& part, const Auxiliary& variable, std::size_t number,
                                             std::size_t rank) {
    const Shape& shape = part.dataset.source->info().shape;
    const std::vector<Scale>& scales = part.dataset.scales;
    const Index size = variable.shape[number];
    if (!variable.dims[number].empty()) {
      const std::size_t axis = std::ranges::find(scales, variable.dims[number], &Scale::name) - scales.begin();
      return axis < shape.size() && shape[axis] == size ? std::optional(axis) : std::nullopt;
    }
    if (std::ranges::count(shape, size) == 1) return std::ranges::find(shape, size) - shape.begin();
    const auto count = static_cast<Index>(rank);
    if (rank > 1 && rank <= shape.size() && std::equal(shape.end() - count, shape.end(), variable.shape.begin()))
      return shape.size() - rank + number;
    return std::nullopt;
  }

  // With the job's names for dims, and in the order of the first file's coordinates. Nothing if it does not fit.
  std::optional<Auxiliary> in_part(const Part& part, const fs::path& path, const Use& use) {
    std::optional<Auxiliary> variable = stored(part, path);
    if (!variable) return std::nullopt;
    if (use.attribute == "grid_mapping" && find_attribute(variable->values.attributes, "grid_mapping_name") != nullptr)
      return as_grid_mapping(std::move(*variable));
    if (use.attribute == "grid_mapping" && volume(variable->shape) == 1) return as_grid_mapping(std::move(*variable));
    const bool has_vertices = use.may_have_vertices() && !variable->dims.empty() &&
                              (use.is_bounds() || kVertexMark + variable->dims.back() == use.owner->dims.back());
    const std::size_t rank = variable->dims.size() - (has_vertices ? 1 : 0);
    if (has_vertices ? variable->shape.back() > kMostVertices : use.is_bounds()) return std::nullopt;
    Strings dims;
    for (std::size_t i = 0; i < rank; ++i) {
      const auto axis = axis_for(part, *variable, i, rank);
      if (!axis || *axis >= files_.dims.size()) return std::nullopt;
      const std::string& dim = files_.dims[*axis].value;
      if (dim.empty() || std::ranges::count(dims, dim) > 0) return std::nullopt;
      dims.push_back(dim);
    }
    if (has_vertices) dims.push_back(kVertexMark + (variable->dims.back().empty() ? "bnds" : variable->dims.back()));
    variable->dims = dims;
    for (const auto& [axis, order] : part.reorderings) variable = picked(*variable, files_.dims[axis].value, order);
    if (use.is_bounds()) inherit_units(*variable, part, use);
    return variable;
  }

  // Only its attributes count. Its value is often a character, or was never written.
  static Auxiliary as_grid_mapping(Auxiliary variable) {
    if (!variable.shape.empty() || !variable.values.source)
      variable = {variable.name, {}, {}, {constant({{}, DType::kInt32}, {}), variable.values.attributes}};
    if (variable.values.source->info().type == DType::kInt32)
      erase_attributes(variable.values.attributes, {"_FillValue"});
    return variable;
  }

  // Bounds are in the units of their coordinate in their own file.
  void inherit_units(Auxiliary& bounds, const Part& part, const Use& use) {
    Attributes given;
    if (use.owner->name.empty()) {
      const auto axis = std::ranges::find(files_.dims, use.owner->dims[0], &Name::value) - files_.dims.begin();
      given = part.coordinates_along(axis).value_or(Coordinates{}).attributes;
    } else if (const auto owner = stored(part, use.owner_path)) {
      given = owner->values.attributes;
    }
    for (const char* name : {"units", "calendar", kLabelUnits}) {
      const Attribute* attribute = find_attribute(given, name);
      if (attribute != nullptr && text_of(bounds.values.attributes, name).empty())
        set_text(bounds.values.attributes, name, join(attribute->texts));
    }
  }

  // Says how the first odd file differs from the first file. A file without the variable agrees.
  std::string difference_in_parts(const Auxiliary& first, const fs::path& path, const Use& use) {
    if (files_.parts.size() == 1) return {};
    return all_.manifest.verdict(fmt::format("files {} {}", spec_.name.value, path.string()), [&]() -> std::string {
      for (std::size_t i = 1; i < files_.parts.size(); ++i) {
        all_.manifest.cancel().throw_if_requested();
        const auto own = in_part(files_.parts[i], path, use);
        if (!own) continue;
        if (const std::string how = difference_between(first, *own); !how.empty())
          return fmt::format("'{}' and '{}' differ in '{}', with {}", first_.file.value, files_.parts[i].file.value,
                             first.name, how);
      }
      return {};
    });
  }

  std::optional<Auxiliary> of_all_parts(const Auxiliary& first, const fs::path& path, const Use& use) {
    if (spec_.concat && has_dim(first, spec_.concat->value)) return end_to_end(first, path, use);
    const bool follows_owner = spec_.stack && use.is_bounds() && has_dim(*use.owner, spec_.stack->value);
    const bool is_stacked_dim = spec_.stack && first.dims.empty() && first.name == spec_.stack->value;
    if (follows_owner || is_stacked_dim) return end_to_end(first, path, use);
    const bool is_grid = use.attribute == "coordinates" && defines_grid(first);
    const std::string difference = difference_in_parts(first, path, use);
    if (difference.empty()) return first;
    if (is_grid && !spec_.aligns_by_position) {
      refuse(
          spec_.name.place,
          "the files cannot be joined: the coordinates of {}. Put them on one grid, or add 'align: position' to join "
          "them as they are",
          difference);
    }
    return spec_.stack && !use.is_bounds() ? end_to_end(first, path, use) : std::nullopt;
  }

  std::optional<Auxiliary> end_to_end(const Auxiliary& first, const fs::path& path, const Use& use) try {
    std::vector<Auxiliary> each;
    for (const Part& part : files_.parts) {
      auto own = in_part(part, path, use);
      if (!own || own->dims != first.dims || !own->values.source != !first.values.source) return std::nullopt;
      own->values = in_time_units_of(first.values.attributes, own->values).value_or(own->values);
      if (!unit_difference(first.values, own->values).empty() ||
          text_of(first.values.attributes, kLabelUnits) != text_of(own->values.attributes, kLabelUnits))
        return std::nullopt;
      if (spec_.stack) {
        own->dims.insert(own->dims.begin(), spec_.stack->value);
        own->shape.insert(own->shape.begin(), 1);
      }
      each.push_back(std::move(*own));
    }
    const Strings& dims = each[0].dims;
    return joined_along(spec_.concat ? std::ranges::find(dims, spec_.concat->value) - dims.begin() : 0, each);
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    return std::nullopt;  // Its times cannot be read.
  }

  static std::optional<Auxiliary> joined_along(std::size_t axis, std::vector<Auxiliary>& each) {
    if (each[0].values.source) {
      const auto coding = [](const Auxiliary& own) {
        return packing_of({.source = own.values.source, .attributes = own.values.attributes}).describe();
      };
      if (std::ranges::any_of(each, [&, usual = coding(each[0])](const auto& own) {
            return coding(own) != usual || own.values.source->info().type != each[0].values.source->info().type;
          })) {
        for (Auxiliary& own : each) own.values = decoded(own.values);
      }
    } else if (axis != 0) {
      return std::nullopt;
    }
    Auxiliary whole = each[0];
    whole.shape[axis] = 0;
    whole.values.labels.clear();
    std::vector<Piece> pieces;
    for (const Auxiliary& own : each) {
      Piece& piece = pieces.emplace_back(Piece{own.values.source, {}});
      for (std::size_t i = 0; i < own.shape.size(); ++i) {
        if (i != axis && own.shape[i] != whole.shape[i]) return std::nullopt;
        piece.place.push_back({i == axis ? whole.shape[i] : 0, 1, own.shape[i]});
      }
      whole.shape[axis] += own.shape[axis];
      whole.values.labels.insert(whole.values.labels.end(), own.values.labels.begin(), own.values.labels.end());
    }
    if (whole.values.source)
      whole.values.source = mosaic(whole.shape, whole.values.source->info().type, std::move(pieces));
    return whole;
  }

  const FileSet& files_;
  const ArraySpec& spec_;
  const Part& first_;
  const Input& input_;
  Inputs& all_;
  Auxiliaries found_;
  std::map<fs::path, std::optional<std::string>> keys_;  // By path in the file; nothing for one that is left behind.
};

}  // namespace

Auxiliaries find_auxiliaries(const FileSet& files, const Input& input, Inputs& all) {
  if (files.spec->companion) return {};
  return AuxiliaryFinder(files, input, all).run();
}

}  // namespace ferry::detail
