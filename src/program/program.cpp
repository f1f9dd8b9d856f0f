#include "program/program.hpp"

#include "core/checked.hpp"
#include "core/promotion.hpp"

namespace ferry::detail {

Box Array::box_in(const Region& region) const {
  Box box{Shape(dims.size()), Shape(dims.size())};
  for (std::size_t i = 0; i < dims.size(); ++i) {
    box.start[i] = region.start(dims[i]);
    box.size[i] = region.length(dims[i], i < shape.size() ? shape[i] : 0);
  }
  return box;
}

std::size_t Array::bytes_in(const Region& region) const {
  Index count = 1;
  for (std::size_t i = 0; i < dims.size(); ++i) count = capped_product(count, region.length(dims[i], shape[i]));
  return static_cast<std::size_t>(count) * size_of(type);
}

Narrowing Array::narrowing() const {
  Narrowing rule{.type = type, .array = shown_name(), .place = spec.name.place, .is_input = spec.role == Role::kInput};
  if (packed_type) return rule;
  if (spec.like && !spec.type) rule.like = spec.like->value;
  const Attribute* mark = find_attribute(spec.attributes, "_FillValue");
  if (is_integer(type) && mark != nullptr && mark->numbers.size() == 1 && to_element(mark->numbers[0], type))
    rule.fill = checked(to_integer(mark->numbers[0]));
  return rule;
}

void Array::test(const std::byte* element) const {
  const Number value = number_at(element, type, 0);
  if (to_double(value) != 0) throw Error(Status::kFailed, check->place, check->complaint(value));
}

std::set<ArrayId> arrays_behind(const std::vector<Array>& arrays, ArrayId id) {
  if (!arrays[id].view) return {};
  std::set<ArrayId> all(checked(arrays[id].view).bases.begin(), checked(arrays[id].view).bases.end());
  for (const ArrayId base : checked(arrays[id].view).bases) all.merge(arrays_behind(arrays, base));
  return all;
}

void Program::index_names() {
  for (; names.dim_count < dims.size(); ++names.dim_count)
    names.dims.emplace(dims[names.dim_count].name, names.dim_count);
  for (; names.array_count < arrays.size(); ++names.array_count)
    names.arrays.emplace(arrays[names.array_count].name(), names.array_count);
}

std::optional<DimId> Program::find_dim(std::string_view name) const {
  if (const auto found = names.dims.find(std::string(name)); found != names.dims.end()) return found->second;
  for (DimId id = names.dim_count; id < dims.size(); ++id) {
    if (dims[id].name == name) return id;
  }
  return std::nullopt;
}

std::optional<ArrayId> Program::find_array(std::string_view name) const {
  if (const auto found = names.arrays.find(std::string(name)); found != names.arrays.end()) return found->second;
  for (ArrayId id = names.array_count; id < arrays.size(); ++id) {
    if (arrays[id].name() == name) return id;
  }
  return std::nullopt;
}

std::string Program::unused_name(const std::string& words) {
  const int use = ++names.uses[words];
  return use == 1 ? words : fmt::format("{} ({})", words, use);
}

DimId Program::hidden_dim(Index size, const std::string& what) {
  const auto [known, is_new] = names.hidden_dims.try_emplace({what, size}, dims.size());
  if (is_new) dims.push_back({unused_name(what), size, {}, Dim::Kind::kHidden});
  return known->second;
}

DimId Program::dim_named(const Name& name) const {
  if (const auto id = find_dim(name.value)) return *id;
  Strings known;
  for (const Dim& dim : dims) {
    if (dim.shown_name() == name.value) return static_cast<DimId>(&dim - dims.data());
    if (is_identifier(dim.name)) known.push_back(dim.shown_name());
  }
  std::string hint = suggest(name.value, known);
  if (hint.empty()) hint = "; name it in an input's 'dims', or give it a size in 'sizes'";
  refuse(name.place, "unknown dim '{}'{}", name.value, hint);
}

ArrayId Program::array_named(const Name& name) const {
  if (const auto id = find_array(name.value)) return *id;
  Strings known;
  for (const Array& array : arrays) {
    if (!array.temporary_of) known.push_back(array.name());
  }
  refuse(name.place, "unknown array '{}'{}", name.value, suggest(name.value, known));
}

Shape Program::shape_of(const Dims& ids) const {
  Shape shape;
  shape.reserve(ids.size());
  for (const DimId id : ids) shape.push_back(dims[id].size);
  return shape;
}

Box Program::box_of(const Region& region) const {
  Box box;
  for (DimId id = 0; id < dims.size(); ++id) {
    box.start.push_back(region.start(id));
    box.size.push_back(region.length(id, dims[id].size));
  }
  return box;
}

bool Program::has_trial_length(const Dims& ids) const {
  return std::ranges::any_of(ids, [&](DimId id) { return dims[id].bound.has_value(); });
}

Shape Program::bounds_of(const Dims& ids) const {
  Shape bounds;
  for (const DimId id : ids) bounds.push_back(dims[id].bound.value_or(dims[id].size));
  return bounds;
}

std::string Program::describe(ArrayId id) const {
  const Array& array = arrays[id];
  return array.temporary_of ? array.shown_name() : fmt::format("'{}'", array.shown_name());
}

std::string Program::names_of(const std::vector<DimId>& ids) const {
  Strings names;
  for (const DimId id : ids) names.push_back(dims[id].shown_name());
  return "[" + join(names) + "]";
}

void for_each_step(const std::vector<Statement>& statements, const std::function<void(StepId)>& visit) {
  for (const Statement& statement : statements) {
    if (const auto* repeat = std::get_if<Repeat>(&statement)) {
      for_each_step(repeat->body, visit);
    } else {
      visit(std::get<StepId>(statement));
    }
  }
}

}  // namespace ferry::detail
