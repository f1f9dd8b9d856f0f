#include "promise/advice.hpp"

namespace ferry::detail {

std::optional<Index> narrowest_halo(Index declared, Index widest, const std::function<bool(Index)>& works) {
  if (widest <= declared || !works(widest)) return std::nullopt;
  Index enough = widest;
  for (Index too_few = declared; too_few + 1 < enough;) {
    const Index middle = std::min((too_few + enough) / 2, (2 * too_few) + 1);
    (works(middle) ? enough : too_few) = middle;
  }
  return enough;
}

Place BrokenPromise::place(const Program& program, const Step& step) const {
  const std::string& name = program.dims[dim].name;
  for (const auto& [along, width] : step.spec()->halo) {
    if (halo_needed && along.value == name) return width.place;
  }
  return std::ranges::find(step.spec()->split, name, &Name::value)->place;
}

std::string BrokenPromise::advice(const Program& program, const Step& step) const {
  const std::string& full_name = program.dims[dim].name;
  const std::string name = full_name.substr(0, full_name.find(" (wrapped"));
  const std::string symptom = fmt::format("cut into tiles of {}={}, {}", name, tile_length, change);
  if (halo_needed) {
    return fmt::format(
        "the halo of {0} is too small: {1}. Along '{2}' it needs at least {3}, not {4}; write 'halo: {{{2}: {3}}}'",
        step.label, symptom, name, *halo_needed, step.halo.contains(dim) ? step.halo.at(dim) : 0);
  }
  if (!are_halos_tried) {
    return fmt::format(
        "{0} needs a wider 'halo' along '{1}', or may not be split along it: {2}. With more --memory, ferry can tell "
        "which",
        step.label, name, symptom);
  }
  return fmt::format(
      "{0} may not be split along '{1}': {2}, and no halo mends that. Take '{1}' out of 'split'; or, if it needs its "
      "position or the whole length, pass {1}.offset and {1}.total{3}",
      step.label, name, symptom,
      !step.reduce.empty()                                   ? "; and check that 'reduce' names what the kernel does"
      : step.halo.contains(dim) && step.spec()->wrap.empty() ? "; or, if the data is periodic, add 'wrap'"
                                                             : "");
}

}  // namespace ferry::detail
