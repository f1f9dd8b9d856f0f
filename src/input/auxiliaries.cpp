#include "input/auxiliaries.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/grid.hpp"
#include "core/promotion.hpp"
#include "input/coordinates.hpp"
#include "metadata/longitudes.hpp"
#include "metadata/references.hpp"
#include "metadata/unpack.hpp"

namespace ferry::detail {
namespace {

// `latitude`, `longitude`, or nothing.
std::string_view geographic_role(const Auxiliary& variable) {
  const std::string units = lower_case(text_of(variable.values.attributes, "units"));
  const std::string standard = text_of(variable.values.attributes, "standard_name");
  const bool is_angle = units.starts_with("degree") && standard.empty();
  if (standard == "latitude" || (is_angle && (units.ends_with("north") || units.ends_with('n')))) return "latitude";
  const bool is_east = units.ends_with("east") || units.ends_with("_e") || units == "degreese" || units == "degreee";
  return standard == "longitude" || (is_angle && is_east) ? "longitude" : "";
}

std::string numeric_difference(const Auxiliary& a, const Auxiliary& b, const Coordinates& b_values) {
  const std::string_view role = geographic_role(a);
  const auto is_coarse = [](const Auxiliary& variable) { return size_of(variable.values.source->info().type) < 8; };
  const bool are_whole = !is_inexact(a.values.source->info().type) && !is_inexact(b.values.source->info().type);
  const bool may_be_single = !role.empty() || defines_grid(a) || is_coarse(a) || is_coarse(b);
  const double rounding = are_whole ? 0 : may_be_single && !is_time(a.values) ? 0x1p-22 : 0x1p-43;
  const auto equal = [&](double x, double y) {
    if (x == y || std::isnan(x) || std::isnan(y)) return true;  // Ocean models leave out coordinates over land.
    const double distance = role == "longitude" ? std::remainder(x - y, 360.0) : x - y;
    return std::abs(distance) <= rounding * std::max({std::abs(x), std::abs(y), role.empty() ? 0.0 : 1.0});
  };
  std::vector<std::size_t> order;  // The axis of `a` for each of `b`.
  for (const std::string& dim : b.dims)
    order.push_back(dim.starts_with(kVertexMark) ? order.size() : std::ranges::find(a.dims, dim) - a.dims.begin());
  const SourcePtr first = decoded(a.values).source;
  const SourcePtr second = decoded(b_values).source;
  std::string difference;
  all_slabs(first, [&](const Box& box) {
    Box other = box;
    Shape strides(order.size());
    Index stride = 1;
    for (std::size_t i = order.size(); i-- > 0;) {
      other.start[i] = box.start[order[i]];
      other.size[i] = box.size[order[i]];
      strides[order[i]] = std::exchange(stride, stride * other.size[i]);
    }
    const Bytes x = read_box(first, box);
    const Bytes y = read_box(second, other);
    Shape at(order.size());
    for (Index i = 0, k = 0; i < volume(box.size); ++i) {
      const double one = reinterpret_cast<const double*>(x.data())[i];
      const double two = reinterpret_cast<const double*>(y.data())[k];
      if (!equal(one, two)) {
        std::ranges::transform(at, box.start, at.begin(), std::plus());
        difference = fmt::format("{} and {} at ({})", one, two, fmt::join(at, ", "));
        return false;
      }
      for (std::size_t axis = at.size(); axis-- > 0;) {
        k += strides[axis];
        if (++at[axis] < box.size[axis]) break;
        k -= std::exchange(at[axis], 0) * strides[axis];
      }
    }
    return true;
  });
  return difference;
}

std::map<std::string, Index> sizes_by_dim(const Auxiliary& variable) {
  std::map<std::string, Index> sizes;
  for (std::size_t i = 0; i < variable.dims.size(); ++i)
    sizes[variable.dims[i].starts_with(kVertexMark) ? "" : variable.dims[i]] = variable.shape[i];
  return sizes;
}

}  // namespace

void Auxiliaries::pick(const std::string& dim, const Picks& picks) {
  if (dim.empty()) return;
  changed.insert(dim);
  if (picks.dropped) std::erase(dims, dim);
  for (auto& [name, variable] : variables) variable = picked(std::move(variable), dim, picks);
}

std::vector<const Auxiliary*> Auxiliaries::coordinates() const {
  std::vector<const Auxiliary*> all;
  const Attribute* list = find_attribute(references, "coordinates");
  for (const std::string& name : list == nullptr ? Strings{} : names_in(*list)) {
    const auto found = variables.find(name);
    if (found != variables.end() && !found->second.name.empty()) all.push_back(&found->second);
  }
  return all;
}

Auxiliary picked(Auxiliary variable, const std::string& dim, const Picks& picks) {
  const Index axis = std::ranges::find(variable.dims, dim) - variable.dims.begin();
  if (axis == std::ssize(variable.dims)) return variable;
  if (variable.values.source) {
    variable.values.source = selected(variable.values.source, axis, picks);
  } else {
    const Strings all = std::exchange(variable.values.labels, {});
    const Index inner = volume(Shape(variable.shape.begin() + axis + 1, variable.shape.end()));
    const Index outer = volume(Shape(variable.shape.begin(), variable.shape.begin() + axis));
    for (Index row = 0; row < outer; ++row) {
      for (Index i = 0; i < picks.count; ++i) {
        std::copy_n(all.begin() + (((row * variable.shape[axis]) + picks.at(i)) * inner), inner,
                    std::back_inserter(variable.values.labels));
      }
    }
  }
  variable.shape[axis] = picks.count;
  if (!picks.dropped) return variable;
  variable.shape.erase(variable.shape.begin() + axis);
  variable.dims.erase(variable.dims.begin() + axis);
  if (variable.name.empty()) variable.name = dim;
  return variable;
}

bool has_dim(const Auxiliary& variable, const std::string& dim) { return std::ranges::count(variable.dims, dim) > 0; }

std::size_t bytes_of(const Auxiliary& variable) {
  const SourcePtr& source = variable.values.source;
  return source ? static_cast<std::size_t>(volume(variable.shape)) * size_of(source->info().type) : 0;
}

Coordinates decoded(Coordinates values) {
  const Packing packing = packing_of({.source = values.source, .attributes = values.attributes});
  values.source =
      converted(packing.refusal.empty() ? unpacked(values.source, packing) : values.source, DType::kFloat64);
  erase_attributes(values.attributes, {"scale_factor", "add_offset", "_Unsigned", "_FillValue", "missing_value",
                                       "valid_range", "valid_min", "valid_max"});
  return values;
}

bool all_slabs(const SourcePtr& source, const std::function<bool(const Box&)>& visit) {
  const DatasetInfo& info = source->info();
  if (volume(info.shape) <= 1) return volume(info.shape) == 0 || visit(Box::whole(info.shape));
  const Grid slabs = Grid::of_slabs(info.shape, Index{1} << 19U, info.chunk);
  for (Index i = 0; i < slabs.count(); ++i) {
    if (!visit(slabs.clipped_cell(i))) return false;
  }
  return true;
}

Bytes read_box(const SourcePtr& source, const Box& box) {
  std::vector<Picks> picks;
  for (std::size_t i = 0; i < box.size.size(); ++i) picks.push_back({box.start[i], 1, box.size[i]});
  return read_all(*selected(source, std::move(picks)));
}

bool are_counterparts(const Auxiliary& a, const Auxiliary& b) {
  const std::string_view role = geographic_role(a);
  return a.name == b.name || (!role.empty() && role == geographic_role(b) && sizes_by_dim(a) == sizes_by_dim(b));
}

bool defines_grid(const Auxiliary& variable) {
  if (variable.dims.empty() || is_time(variable.values)) return false;
  return (variable.dims.size() == 2 && variable.values.source) || !geographic_role(variable).empty() ||
         variable.name == "lat" || variable.name == "lon" ||
         text_of(variable.values.attributes, "cf_role").ends_with("_id");
}

std::string difference_between(const Auxiliary& a, const Auxiliary& b) try {
  if (sizes_by_dim(a) != sizes_by_dim(b) || a.dims.size() != b.dims.size()) return "other dims";
  if (!a.values.source != !b.values.source) return "text in just one of them";
  if (find_attribute(a.values.attributes, "grid_mapping_name") != nullptr) {
    const auto agrees = [&](const Attribute& own) {
      const Attribute* other = find_attribute(b.values.attributes, own.name);
      const bool is_parameter = own.name == "grid_mapping_name" || (own.texts.empty() && own.name != "_FillValue");
      return other == nullptr || !is_parameter || (own.texts == other->texts && own.numbers == other->numbers);
    };
    return std::ranges::all_of(a.values.attributes, agrees) ? "" : "other parameters";
  }
  if (!a.values.source) {
    if (a.dims != b.dims) return "text in another order";
    const auto [x, y] = std::ranges::mismatch(a.values.labels, b.values.labels);
    return x == a.values.labels.end() ? "" : fmt::format("'{}' and '{}' at ({})", *x, *y, x - a.values.labels.begin());
  }
  const Coordinates alike = in_time_units_of(a.values.attributes, b.values).value_or(b.values);
  if (std::string units = unit_difference(a.values, alike); !units.empty()) return units;
  if (a.values.source == alike.source && a.dims == b.dims && a.values.attributes == alike.attributes) return {};
  return numeric_difference(a, b, alike);
} catch (const Error& error) {
  if (error.status() == Status::kStopped) throw;
  return {};  // What cannot be read says nothing, and reaches no output.
}

}  // namespace ferry::detail
