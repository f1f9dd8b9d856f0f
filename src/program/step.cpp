#include "program/step.hpp"

#include "program/program.hpp"

namespace ferry::detail {

void Step::summarise(const std::vector<Array>& arrays) {
  const auto widen = [&](const std::map<DimId, Index>& more) {
    for (const auto& [dim, width] : more) halo[dim] = std::max(halo[dim], width);
  };
  for (const Argument& argument : args) {
    if (const auto* element = std::get_if<ElementArgument>(&argument.value)) scalars.insert(element->id);
    if (const auto* offset = std::get_if<TileOffset>(&argument.value)) dims.insert(offset->dim);
    if (const auto* length = std::get_if<TileLength>(&argument.value))
      dims.insert(length->dims.begin(), length->dims.end());
    const ArrayArgument* array = argument.array();
    if (array == nullptr) continue;
    if (arrays[array->id].check) {
      checks.insert(array->id);
      continue;
    }

    (array->is_whole() ? whole : tiled).insert(array->id);
    gathered.merge(arrays_behind(arrays, array->id));
    if (array->intent != Intent::kIn) writes.insert(array->id);
    if (array->intent == Intent::kOut) covers.insert(array->id);
    if (const auto* reduced = std::get_if<access::Reduce>(&array->access)) reduce[array->id] = reduced->reducer;
    if (const auto* window = std::get_if<access::Window>(&array->access)) widen(window->halo);
    if (const auto* scaled = std::get_if<access::Scaled>(&array->access)) {
      widen(scaled->halo);
      std::ranges::copy_if(scaled->followers, std::back_inserter(followers),
                           [&](const Follower& follower) { return std::ranges::count(followers, follower) == 0; });
    }
  }
  tiled.insert(constants.begin(), constants.end());
  for (const ArrayId id : tiled) dims.insert(arrays[id].dims.begin(), arrays[id].dims.end());
}

const KernelSpec* Step::spec() const {
  if (const auto* kernel = as<UserKernel>()) return &kernel->spec;
  return as<HostCall>() == nullptr ? nullptr : &as<HostCall>()->spec;
}

// Leaving an output or scratch array out of `writes` is a promise that the step does not change it.
bool Step::may_clobber(const Argument& argument, const std::vector<Array>& arrays) const {
  const ArrayArgument* array = argument.array();
  if (array == nullptr || argument.parameter.is_const) return false;
  return arrays[array->id].spec.role == Role::kInput || (array->is_whole() && !spec()->writes);
}

Access access_to(const Array& array, const std::map<DimId, Index>& halo, const std::vector<Follower>& followers) {
  access::Scaled scaled{{}, halo};
  std::ranges::copy_if(followers, std::back_inserter(scaled.followers),
                       [&](const Follower& follower) { return array.has(follower.dim); });
  if (!scaled.followers.empty()) return scaled;
  return halo.empty() ? Access{} : access::Window{halo};
}

}  // namespace ferry::detail
