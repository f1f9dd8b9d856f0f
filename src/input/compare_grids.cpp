// Inputs that share dims, and whose auxiliary coordinates say where those lie.
#include "input/input.hpp"

namespace ferry::detail {
namespace {

void refuse_other_grid(const ArraySpec& earlier, const ArraySpec& later, Inputs& all) {
  const std::string& a = earlier.name.value;
  const std::string& b = later.name.value;
  for (const Auxiliary* first : all.auxiliaries.at(a).coordinates()) {
    const auto combined_along = [&](const std::string& dim) { return all.flows.at(dim).are_combined(a, b); };
    if (!defines_grid(*first) || !std::ranges::all_of(first->dims, combined_along)) continue;
    for (const Auxiliary* second : all.auxiliaries.at(b).coordinates()) {
      if (!are_counterparts(*first, *second) || !std::ranges::is_permutation(first->dims, second->dims) ||
          !std::ranges::is_permutation(first->shape, second->shape))
        continue;
      const std::string& difference =
          all.manifest.verdict(fmt::format("grids {} {} {} {}", a, first->name, b, second->name),
                               [&] { return difference_between(*first, *second); });
      if (difference.empty()) continue;
      refuse(later.name.place,
             "the coordinates of '{0}' and '{1}' differ in '{2}', with {3}. Add 'align: position' to '{1}' if they are "
             "to meet index by index, or give its dims other names with 'dims' if they are not to meet",
             a, b, first->name, difference);
    }
  }
}

}  // namespace

void compare_grids(const Job& job, Inputs& all) {
  std::vector<const ArraySpec*> earlier;
  for (const ArraySpec& spec : job.arrays) {
    const auto own = all.auxiliaries.find(spec.name.value);
    if (own == all.auxiliaries.end() || own->second.variables.empty()) continue;
    all.flows.try_emplace("", job, "");
    for (const std::string& dim : own->second.dims) all.flows.try_emplace(dim, job, dim);
    if (spec.aligns_by_position) continue;
    for (const ArraySpec* other : earlier) refuse_other_grid(*other, spec, all);
    earlier.push_back(&spec);
  }
}

}  // namespace ferry::detail
