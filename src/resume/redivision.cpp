#include "resume/redivision.hpp"

#include "resume/plan_record.hpp"

namespace ferry::detail {
namespace {

// Gives the pass that starts with `first`, and sets the numbers of the stages in `position` from `at` on to lead there.
// The rounds between them stay.
const Pass* lead_to(const std::vector<Stage>& stages, StepId first, Shape& position, std::size_t at = 0) {
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const auto* pass = std::get_if<Pass>(&stages[i]);
    if (pass == nullptr) pass = lead_to(std::get<Loop>(stages[i]).body, first, position, at + 2);
    if (pass == nullptr || pass->steps.front() != first) continue;
    if (at < position.size()) position[at] = static_cast<Index>(i);
    return pass;
  }
  return nullptr;
}

}  // namespace

std::vector<StepId> part_under_way(const Checkpoint& last) {
  const auto found = last.first_step ? last.plan.parts.find(*last.first_step) : last.plan.parts.end();
  return found == last.plan.parts.end() ? std::vector<StepId>() : found->second;
}

std::optional<Redivision> redivided(const Checkpoint& last, const Program& program, const Machine& machine) try {
  const std::vector<StepId> part = part_under_way(last);
  Redivision now{make_plan(program, machine, {.part = part}), last, {}};
  if (!last.first_step) {
    now.last.position[0] += record_of(program, now.plan).added_stages - last.plan.added_stages;
    return now;
  }
  const Pass* next = lead_to(now.plan.stages, *last.first_step, now.last.position);
  if (next == nullptr) return std::nullopt;
  if (part.empty() ? !next->part_of : next->steps == part) return now;
  now.regrouped = {part.begin(), part.end()};
  for_each_pass(now.plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    if (part.empty() && pass.part_of == next->part_of) now.regrouped.insert(pass.steps.begin(), pass.steps.end());
  });
  return now;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace ferry::detail
