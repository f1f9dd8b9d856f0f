// An array that nothing fills would be all zeros, which a slip in its name is more likely to cause than a wish.
#include "bind/bind.hpp"

namespace ferry::detail {

void check_written(const Program& program, const std::set<ArrayId>& written) {
  std::set<ArrayId> read;
  for_each_step(program.statements, [&](StepId id) {
    const Step& step = program.steps[id];
    for (const auto* arrays : {&step.tiled, &step.whole, &step.gathered, &step.scalars})
      read.insert(arrays->begin(), arrays->end());
  });
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    const Array& array = program.arrays[id];
    const bool is_output = array.spec.role == Role::kOutput;
    const bool is_read_scratch = array.spec.role == Role::kScratch && !array.temporary_of && read.contains(id);
    if (written.contains(id) || array.is_assigned || array.spec.init || !(is_output || is_read_scratch)) continue;
    if (std::ranges::any_of(program.steps, [&](const Step& step) { return step.writes.contains(id); })) {
      refuse(array.spec.name.place,
             "no step writes the {} '{}' but in a 'repeat' of 0 rounds, and it has no 'init'; {} 'init: 0' for zeros",
             is_output ? "output" : "scratch array", array.name(), is_output ? "give it" : "list it in 'scratch' with");
    }
    Strings assigned;
    for (const Array& other : program.arrays) {
      if (other.is_assigned && is_identifier(other.name())) assigned.push_back(other.name());
    }
    refuse(array.spec.name.place, "no step writes the {} '{}', and it has no 'init'{}",
           is_output ? "output" : "scratch array", array.name(),
           suggest(array.name(), assigned).empty() ? "; assign it, or give it 'init: 0' for zeros"
                                                   : suggest(array.name(), assigned));
  }
}

}  // namespace ferry::detail
