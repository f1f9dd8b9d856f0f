#include "plan/recut.hpp"

#include <cmath>

#include "plan/estimate.hpp"

namespace ferry::detail {
namespace {

// Each candidate costs a plan of the whole job.
constexpr std::size_t kMostRecutsTried = 8;
// A smaller array stays in the cache, however it is cut.
constexpr std::size_t kLeastRecutBytes = std::size_t{1} << 20U;

// Each tile would need a part of more chunks than fit in memory, so that reading the file directly is no candidate.
bool cuts_across_chunks(const Step& step, const Array& array, const MemoryBudget& budget) {
  if (array.spec.role != Role::kInput || !array.stored || array.stored->chunk.empty()) return false;
  Shape layer = array.shape;
  bool is_shared = false;
  for (std::size_t i = 0; i < layer.size(); ++i) {
    if (!step.split.contains(array.dims[i])) continue;
    layer[i] = std::min(layer[i], array.stored->chunk[i]);
    is_shared = is_shared || layer[i] > 1;
  }
  return is_shared && static_cast<std::size_t>(volume(layer)) * size_of(array.type) > budget.buffer_bytes() &&
         array.stored->chunk_bytes() <= budget.chunk_bytes(MemoryBudget::kFewestWorkers);
}

// It is in no statement yet.
StepId make_copy(Program& program, ArrayId id) {
  Array& array = program.arrays[id];
  array.is_recut = true;
  const char* verb = array.spec.role != Role::kInput                ? "writing"
                     : array.stored && !array.stored->chunk.empty() ? "decoding"
                                                                    : "reading";
  Step step{fmt::format("{} {}", verb, program.describe(id)),
            array.spec.name.place,
            Copy{},
            {array_argument(id, Intent::kInOut)}};
  step.split = {array.dims.begin(), array.dims.begin() + static_cast<Index>(array.rank())};
  step.summarise(program.arrays);
  program.steps.push_back(std::move(step));
  return program.steps.size() - 1;
}

void add_copy(Program& program, ArrayId id) {
  const bool is_input = program.arrays[id].spec.role == Role::kInput;
  program.statements.insert(is_input ? program.statements.begin() : program.statements.end(), make_copy(program, id));
}

void remove_last_copy(Program& program, ArrayId id) {
  program.arrays[id].is_recut = false;
  const bool is_input = program.arrays[id].spec.role == Role::kInput;
  program.statements.erase(is_input ? program.statements.begin() : program.statements.end() - 1);
  program.steps.pop_back();
}

// Infinite if the program cannot be planned.
Estimate estimate_of_job(const Program& program, const Machine& machine) {
  try {
    return estimate_of(program, make_plan(program, machine));
  } catch (const Error&) {
    return {.seconds = INFINITY};
  }
}

bool may_be_recut(const Program& program, const Array& array) {
  const bool has_a_file = (array.spec.role == Role::kOutput && program.segment.is_last) ||
                          (array.spec.role == Role::kInput && array.stored);
  return has_a_file && array.rank() > 1 && array.bytes() >= kLeastRecutBytes && !array.is_recut &&
         std::set(array.dims.begin(), array.dims.end()).size() == array.dims.size();
}

void recut_what_does_not_fit(Program& program, const MemoryBudget& budget) {
  std::set<ArrayId> inputs;
  for_each_step(program.statements, [&](StepId id) {
    for (const ArrayId array : program.steps[id].tiled) {
      if (cuts_across_chunks(program.steps[id], program.arrays[array], budget)) inputs.insert(array);
    }
  });
  std::vector<Statement> copies;
  copies.reserve(inputs.size());
  for (const ArrayId id : inputs) copies.emplace_back(make_copy(program, id));
  program.statements.insert(program.statements.begin(), copies.rbegin(), copies.rend());
}

void recut_what_is_faster(Program& program, const Machine& machine) {
  std::vector<ArrayId> candidates;
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    if (may_be_recut(program, program.arrays[id])) candidates.push_back(id);
  }
  if (candidates.empty()) return;
  Estimate now = estimate_of_job(program, machine);
  // Tiles that suit one file may be what is wrong for another, so the waste need not be the array's own.
  std::ranges::stable_sort(candidates, std::greater(),
                           [&](ArrayId id) { return std::pair(now.waste[id], program.arrays[id].bytes()); });
  candidates.resize(std::min(candidates.size(), kMostRecutsTried));
  while (!candidates.empty() && now.is_wasteful()) {
    std::vector<Estimate> estimates;
    for (const ArrayId id : candidates) {
      add_copy(program, id);
      estimates.push_back(estimate_of_job(program, machine));
      remove_last_copy(program, id);
    }
    const auto best = std::ranges::min_element(estimates, {}, &Estimate::seconds);
    if (!is_clearly_faster(best->seconds, now.seconds, kMarginOfRecuts) ||
        now.seconds - best->seconds < kNoticeableSeconds)
      return;
    const auto chosen = candidates.begin() + (best - estimates.begin());
    now = std::move(*best);
    add_copy(program, *chosen);
    candidates.erase(chosen);
  }
}

}  // namespace

void recut(Program& program, const NominalMachine& nominal) {
  recut_what_does_not_fit(program, nominal.budget);
  recut_what_is_faster(program, reference_machine(nominal));
}

}  // namespace ferry::detail
