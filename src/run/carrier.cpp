#include "run/carrier.hpp"

#include <fmt/format.h>

#include <cmath>

#include "input/coordinates.hpp"
#include "metadata/dated_labels.hpp"
#include "metadata/longitudes.hpp"
#include "metadata/references.hpp"
#include "run/stale_attributes.hpp"

namespace ferry::detail {
namespace {

bool is_among(const Strings& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

// `bounds` were those of `before`, which `sel` or another input may have given other units, or moved by whole turns.
std::optional<Auxiliary> bounds_beside(Auxiliary bounds, const Auxiliary& before, const Coordinates& now) {
  Strings cells = bounds.dims;
  if (!cells.empty()) cells.pop_back();
  if (cells != before.dims || !bounds.values.source || !now.source ||
      text_of(bounds.values.attributes, kLabelUnits) != text_of(now.attributes, kLabelUnits))
    return std::nullopt;
  // Another tool has dropped their scale, and may or may not have applied it.
  if (step_of_labels(now.attributes) > 1 && find_attribute(bounds.values.attributes, "scale_factor") == nullptr)
    return std::nullopt;
  bounds.values = in_time_units_of(now.attributes, bounds.values).value_or(bounds.values);
  if (before.name.empty() && before.values.source != now.source && is_longitude(now, before.dims[0])) {
    const NumberReader from = values_of(before.values);
    const NumberReader to = values_of(now);
    const auto move_of = [&](Index cell) { return exactly(to[cell]) - exactly(from[cell]); };
    Index unmoved = 0;
    while (unmoved < from.size() && std::abs(move_of(unmoved)) < kTurn / 2) ++unmoved;
    if (unmoved < from.size()) {
      bounds.values = decoded(bounds.values);
      const NumberReader ends(bounds.values.source);
      bounds.values.source = tabulated({bounds.shape, DType::kFloat64}, [&](Index i) {
        return to_double(ends[i]) + static_cast<double>(kTurn * std::round(move_of(i / bounds.shape.back()) / kTurn));
      });
    }
  }
  // CF gives bounds these from their coordinate, and xarray then decodes them alike.
  if (unit_difference(bounds.values, now).empty()) erase_attributes(bounds.values.attributes, {"units", "calendar"});
  return bounds;
}

}  // namespace

std::vector<Carrier::Route> Carrier::routes_to(std::size_t dataset) const {
  const Array& array = program_.arrays[file_.arrays[dataset]];
  std::vector<Route> routes;
  if (inputs_.flows.empty()) return routes;
  const InputFlow::Names sources = inputs_.flows.at("").inputs_of(array.name());
  const auto add = [&](const std::string& input) {
    const auto own = inputs_.auxiliaries.find(input);
    if (own != inputs_.auxiliaries.end() && !own->second.variables.empty())
      routes.push_back({input, &own->second, &array, &file_.layout.datasets[dataset].dims});
  };
  for (const Array& input : program_.arrays) {
    if (sources.contains(input.name())) add(input.name());
  }
  if (const auto& model = array.spec.attributes_from ? array.spec.attributes_from : array.spec.like;
      model && routes.empty())
    add(model->value);
  return routes;
}

Direction Carrier::direction_of(const Route& route, const std::string& dim) const {
  const auto id = program_.find_dim(dim);
  const Directions& all = route.array->directions;
  return id && all.contains(*id) ? all.at(*id) : Direction::kForward;
}

// Whether the output has that dim as the input has it, or reversed.
bool Carrier::follows(const Route& route, const std::string& dim) const {
  if (dim.empty() || !is_among(*route.dims, dim) || direction_of(route, dim) == Direction::kMixed) return false;
  const InputFlow::Names along = inputs_.flows.at(dim).inputs_of(route.array->name());
  const auto has_it = [&](const std::string& input) {
    return inputs_.auxiliaries.contains(input) && is_among(inputs_.auxiliaries.at(input).dims, dim);
  };
  const auto count = std::ranges::count_if(along, has_it);
  const bool met_by_index =
      count > 1 && program_.dims[*program_.find_dim(dim)].has_coordinates && !inputs_.coordinates.contains(dim);
  return !met_by_index && (count == 0 || along.contains(route.input));
}

// An input that picks another's frames keeps its own length along their dim.
bool Carrier::fits(const Route& route, const Auxiliary& variable) const {
  return std::ranges::equal(variable.dims, variable.shape, [&](const std::string& dim, Index size) {
    return dim.starts_with(kVertexMark) || (follows(route, dim) && program_.dims[*program_.find_dim(dim)].size == size);
  });
}

Auxiliary Carrier::oriented(const Route& route, Auxiliary variable) const {
  for (std::size_t i = 0; i < variable.dims.size(); ++i) {
    const std::string dim = variable.dims[i];
    const Index size = variable.shape[i];
    if (direction_of(route, dim) == Direction::kReversed) variable = picked(variable, dim, {size - 1, -1, size});
  }
  return variable;
}

std::string Carrier::origin_of(const Route& route, const Auxiliary& variable) const {
  const auto entry = std::ranges::find_if(route.from->variables, [&](const auto& e) { return &e.second == &variable; });
  std::string origin = fmt::format("{} {}", route.input, entry->first);
  for (const std::string& dim : variable.dims) origin += direction_of(route, dim) == Direction::kReversed ? "<" : ">";
  return origin;
}

// It is written when the job has begun, where a damaged chunk would end that.
bool Carrier::is_readable(const std::string& input, const Auxiliary& variable) {
  const SourcePtr& source = variable.values.source;
  if (!source) return true;
  const std::string& problem = inputs_.manifest.verdict(fmt::format("reads {} {}", input, variable.name), [&] {
    try {
      all_slabs(source, [&](const Box& box) {
        inputs_.manifest.cancel().throw_if_requested();
        return read_box(source, box).size() > 0;
      });
      return std::string();
    } catch (const Error& error) {
      if (error.status() == Status::kStopped) throw;
      return fmt::format("{}; so the outputs do not get '{}'", error.message(), variable.name);
    }
  });
  if (!problem.empty() && !is_among(inputs_.warnings, problem)) inputs_.warnings.push_back(problem);
  return problem.empty();
}

bool Carrier::differ(const Route& a, const Auxiliary& first, const Route& b, const Auxiliary& second) {
  const std::string question = fmt::format("grids {} {} {} {}", a.input, first.name, b.input, second.name);
  return !inputs_.manifest.verdict(question, [&] { return difference_between(first, second); }).empty();
}

std::optional<std::string> Carrier::carry(const Route& route, const std::string& key) {
  const Auxiliary& stored = route.from->variables.at(key);
  if (!fits(route, stored)) return std::nullopt;
  if (stored.name.empty()) return names_.has(key) ? std::optional(key) : std::nullopt;
  return carry(route, stored, oriented(route, stored));
}

std::optional<std::string> Carrier::carry(const Route& route, const Auxiliary& stored, Auxiliary variable) {
  const std::string origin = origin_of(route, stored);
  if (const auto known = carried_.find(origin); known != carried_.end()) return known->second;
  if (const OutputDataset* output = names_.output_named(variable.name);
      output != nullptr && (!names_.is_dim(variable.name) || variable.dims == Strings{variable.name})) {
    const auto is_shared = [&](const std::string& dim) { return is_among(*route.dims, dim); };
    const auto vertices =
        std::ranges::count_if(variable.dims, [](const auto& d) { return d.starts_with(kVertexMark); });
    const bool serves = output->dims.size() == variable.dims.size() && &output->dims != route.dims &&
                        std::all_of(output->dims.begin(), output->dims.end() - vertices, is_shared);
    return serves ? std::optional(variable.name) : std::nullopt;
  }
  if (!is_readable(route.input, stored)) return std::nullopt;
  Coordinates& values = variable.values;
  if (values.source && values.source->info().type == DType::kFloat16) values = decoded(values);
  if (values.source && values.source->info().type == DType::kBool)
    values.source = converted(values.source, DType::kInt8);
  std::erase_if(values.attributes, [](const Attribute& attribute) { return is_reference(attribute.name); });
  drop_ranges(values.attributes);
  forget_dates(values.attributes);
  if (std::ranges::any_of(route.from->changed,
                          [&](const auto& dim) { return has_dim(stored, dim) || dim == stored.name; }))
    drop_spacing(values.attributes);
  const Coordinates written = values;
  const auto [name, is_new] = names_.add(std::move(variable), origin);
  carried_[origin] = name;
  if (!is_new) return name;
  const Attributes references = references_of(route, stored, written);
  std::ranges::copy(references, std::back_inserter(names_[name].values.attributes));
  return name;
}

Attributes Carrier::references_of(const Route& route, const Auxiliary& owner, const Coordinates& written) {
  Attributes references;
  for (const Attribute& attribute : owner.values.attributes) {
    if (!is_reference(attribute.name)) continue;
    const auto own = renamed(attribute, [&](const std::string& key) -> std::optional<std::string> {
      if (attribute.name == "formula_terms") return carry(route, key);
      const Auxiliary& stored = route.from->variables.at(key);
      if (!fits(route, stored) || !is_readable(route.input, stored)) return std::nullopt;
      auto bounds = bounds_beside(oriented(route, stored), oriented(route, owner), written);
      return bounds ? carry(route, stored, std::move(*bounds)) : std::nullopt;
    });
    if (own) references.push_back(*own);
  }
  return references;
}

// Where inputs have the same coordinate, the one with most dims counts, and none does if they then differ.
Strings Carrier::coordinates_for(const std::vector<Route>& routes) {
  std::vector<std::pair<const Route*, const Auxiliary*>> all;
  for (const Route& route : routes) {
    for (const Auxiliary* variable : route.from->coordinates()) {
      if (fits(route, *variable) && !(variable->dims.empty() && is_among(*route.dims, variable->name)))
        all.emplace_back(&route, variable);
    }
  }
  Strings names;
  for (auto own = all.begin(); own != all.end(); ++own) {
    const auto [route, variable] = *own;
    bool is_kept = true;
    for (auto other = all.begin(); other != all.end() && is_kept; ++other) {
      if (other->first == route || !are_counterparts(*variable, *other->second)) continue;
      const std::size_t rank = other->second->dims.size();
      is_kept = rank == variable->dims.size() ? other > own && !differ(*route, *variable, *other->first, *other->second)
                                              : rank < variable->dims.size();
    }
    const auto name = is_kept ? carry(*route, *variable, oriented(*route, *variable)) : std::nullopt;
    if (name && !names_.is_dim(*name) && !is_among(names, *name)) names.push_back(*name);
  }
  return names;
}

// A grid mapping names no dims, so the input's last two are taken to be its map.
std::optional<Attribute> Carrier::grid_mapping_for(const std::vector<Route>& routes) {
  const Route* chosen = nullptr;
  const auto mapping_of = [](const Route& route) -> const Auxiliary& {
    return route.from->variables.at(names_in(*find_attribute(route.from->references, "grid_mapping"))[0]);
  };
  const auto map_of = [](const Route& route) {
    const Strings& dims = route.from->dims;
    return Strings(dims.end() - std::min<Index>(2, std::ssize(dims)), dims.end());
  };
  for (const Route& route : routes) {
    const auto is_kept = [&](const std::string& dim) {
      return is_among(*route.dims, dim) || std::ranges::any_of(route.array->dims, [&](DimId own) {
               const auto& source = program_.dims[own].source;
               return source && program_.dims[source->first].name == dim;
             });
    };
    const Strings map = map_of(route);
    if (find_attribute(route.from->references, "grid_mapping") == nullptr ||
        (!map.empty() && std::ranges::none_of(map, is_kept)))
      continue;
    if (chosen != nullptr && differ(*chosen, mapping_of(*chosen), route, mapping_of(route))) return std::nullopt;
    if (chosen == nullptr) chosen = &route;
  }
  if (chosen == nullptr) return std::nullopt;
  const Route& route = *chosen;
  const auto mapping = renamed(*find_attribute(route.from->references, "grid_mapping"),
                               [&](const std::string& key) { return carry(route, key); });
  const auto is_moved = [&](const std::string& dim) {
    return route.from->changed.contains(dim) || !follows(route, dim) || direction_of(route, dim) != Direction::kForward;
  };
  const auto is_dropped = [&](const std::string& dim) {
    return !is_among(route.from->dims, dim) && route.from->dims.size() < 2;
  };
  if (mapping &&
      (std::ranges::any_of(map_of(route), is_moved) || std::ranges::any_of(route.from->changed, is_dropped))) {
    for (Auxiliary& variable : file_.layout.auxiliaries) {
      if (is_among(names_in(*mapping), variable.name)) drop_spacing(variable.values.attributes);
    }
  }
  return mapping;
}

Attributes Carrier::carry_for(std::size_t dataset) {
  const std::vector<Route> routes = routes_to(dataset);
  Attributes references;
  if (const Strings names = coordinates_for(routes); !names.empty())
    set_text(references, "coordinates", join(names, " "));
  if (const auto mapping = grid_mapping_for(routes)) references.push_back(*mapping);
  for (const Route& route : routes) {
    const Attribute* given = find_attribute(route.from->references, "cell_measures");
    const auto own =
        given == nullptr ? std::nullopt : renamed(*given, [&](const auto& key) { return carry(route, key); });
    if (!own) continue;
    references.push_back(*own);
    break;
  }
  return references;
}

void Carrier::carry_for(const std::string& dim) {
  Coordinates& coordinates = file_.layout.coordinates.at(dim);
  for (std::size_t dataset = 0; dataset < file_.arrays.size(); ++dataset) {
    for (const Route& route : routes_to(dataset)) {
      const auto own = route.from->variables.find(dim);
      if (own == route.from->variables.end() || !own->second.name.empty() || !follows(route, dim)) continue;
      if (route.from->changed.contains(dim)) drop_spacing(coordinates.attributes);
      for (const Attribute& attribute : references_of(route, own->second, coordinates)) {
        const bool is_bounded =
            !(text_of(coordinates.attributes, "bounds") + text_of(coordinates.attributes, "climatology")).empty();
        if (attribute.name == "formula_terms" ? text_of(coordinates.attributes, attribute.name).empty() : !is_bounded)
          coordinates.attributes.push_back(attribute);
      }
    }
  }
}

std::optional<Auxiliary> Carrier::bounds_along(const std::string& dim, const Coordinates& coordinates) {
  for (const auto& [input, from] : inputs_.auxiliaries) {
    const auto own = from.variables.find(dim);
    if (own == from.variables.end() || !own->second.name.empty()) continue;
    const Attributes& attributes = own->second.values.attributes;
    const char* key = find_attribute(attributes, "climatology") == nullptr ? "bounds" : "climatology";
    const auto stored = from.variables.find(text_of(attributes, key));
    if (stored == from.variables.end() || stored->second.shape.back() != 2 || !is_readable(input, stored->second))
      continue;
    auto bounds = bounds_beside(stored->second, own->second, coordinates);
    if (!bounds) continue;
    bounds->name = key;
    bounds->values = {decoded(bounds->values).source};
    return bounds;
  }
  return std::nullopt;
}

}  // namespace ferry::detail
