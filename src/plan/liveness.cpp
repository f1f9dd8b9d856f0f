#include "plan/liveness.hpp"

namespace ferry::detail {
namespace {

template <class Visit>
void for_each_use(const Step& step, const Visit& visit) {
  for (const auto* arrays : {&step.tiled, &step.whole, &step.gathered, &step.scalars}) {
    for (const ArrayId id : *arrays) visit(id);
  }
}

}  // namespace

Liveness::Liveness(const Program& program)
    : program_(program), now_(program.arrays.size()), uses_of_step_(program.steps.size()) {
  for (const ArrayId id : program.segment.kept) now_[id].is_read = true;
  // The outputs' files are made only for the last segment, so before that no output is final.
  for (Future& future : now_) future.is_written = !program.segment.is_last;
  sweep(program.statements);
}

Futures Liveness::after(const std::vector<StepId>& steps) const {
  Futures futures;
  for (const StepId id : steps) {
    for (auto [i, end] = uses_of_step_[id]; i < end; ++i) futures[uses_[i].first] = uses_[i].second;
  }
  return futures;
}

void Liveness::reorder(const std::vector<StepId>& before, const std::vector<StepId>& now) {
  if (now == before) return;
  for (const auto& [id, future] : after(before)) now_[id] = future;
  std::for_each(now.rbegin(), now.rend(), [&](StepId id) { sweep(id); });
}

void Liveness::sweep(StepId id) {
  const Step& step = program_.steps[id];
  const std::size_t first = uses_.size();
  for_each_use(step, [&](ArrayId array) { uses_.emplace_back(array, now_[array]); });
  uses_of_step_[id] = {first, uses_.size()};
  for_each_use(step, [&](ArrayId array) { now_[array].is_read = !step.covers.contains(array); });
  for (const ArrayId array : step.writes) now_[array].is_written = true;
}

void Liveness::sweep(const std::vector<Statement>& statements) {
  for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement) {
    if (const auto* repeat = std::get_if<Repeat>(&*statement)) {
      sweep(*repeat);
    } else {
      sweep(std::get<StepId>(*statement));
    }
  }
}

// After a round comes either another, or the rest of the job, which for an output ends with saving it.
void Liveness::sweep(const Repeat& repeat) {
  AroundLoop& loop = loops_[&repeat];
  std::set<ArrayId> covered;
  for_each_step(repeat.body, [&](StepId id) {
    const Step& step = program_.steps[id];
    covered.insert(step.covers.begin(), step.covers.end());
    for_each_use(step, [&](ArrayId array) {
      loop.after.try_emplace(array, now_[array]);
      if (!covered.contains(array)) now_[array].is_read = true;
    });
    for (const ArrayId array : step.writes) {
      now_[array].is_written = true;
      if (program_.arrays[array].spec.role == Role::kOutput) now_[array].is_read = true;
    }
  });
  if (repeat.until) {
    loop.after.try_emplace(*repeat.until, now_[*repeat.until]);
    now_[*repeat.until].is_read = true;
  }
  sweep(repeat.body);
  for (const auto& entry : loop.after) loop.before[entry.first] = now_[entry.first];
}

}  // namespace ferry::detail
