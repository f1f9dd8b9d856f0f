// Taking a job that finds lengths from one segment to the next.
#include "plan/describe.hpp"
#include "resume/plan_record.hpp"
#include "run/job_run.hpp"

namespace ferry::detail {

void JobRun::bind_first_segment() {
  if (!outline_) outline_ = std::move(prepared_.program);
  loaded_.reset();
  world_.agree([&] {
    trial_ = TrialLength(prepared_.trial.limit);
    binder_.emplace(prepared_.program, prepared_.job, prepared_.stored(), prepared_.formulas, trial_,
                    outline_of(*outline_, prepared_, options_));
  });
}

void JobRun::begin_segments() {
  if (!finds_lengths()) return;
  bind_first_segment();
  prepare_segment();
}

bool JobRun::reach_segment(const RunState& state) {
  if (!finds_lengths() || state.path.empty()) return true;
  const std::map<ArrayId, SourcePtr> saved = open_saved_arrays(state, world_, scratch_beside_outputs());
  bind_first_segment();
  try {
    world_.agree([&] {
      if (binder_)
        binder_->skip_to(state.path, [&](ArrayId id) { return saved.contains(id) ? saved.at(id) : nullptr; });
    });
  } catch (const SharedError&) {
    begin_segments();
    return false;
  }
  prepare_segment();
  return true;
}

void JobRun::prepare_segment() {
  Program& program = prepared_.program;
  loaded_.reset();
  const auto prepare_here = [&] {
    prepared_.binaries = build_segment(program, prepared_, session_, options_, true);
    prepared_.contents = first_contents(program, prepared_.inputs.sources);
    if (program.segment.is_last && !prepared_.outputs.empty()) lay_out_outputs(prepared_, world_.is_first());
  };
  // The other ranks then find the kernels in the cache.
  world_.agree([&] {
    if (world_.is_first()) prepare_here();
  });
  world_.agree([&] {
    if (!world_.is_first()) prepare_here();
  });
  note_array_names();
  plan_segment();
}

void JobRun::run_earlier_segments(ArrayVersions& versions, JournalWriter* journal) {
  if (!binder_) return;
  const auto move_on = [&] {
    prepare_segment();
    versions.begin_segment(prepared_.contents, binder_->path(), peak_host_bytes(plan_));
    if (journal != nullptr) journal->set_plan(start_.plan = record_of(prepared_.program, plan_, start_.plan));
    warn_of_plan();
  };
  const bool has_earlier = !prepared_.program.segment.is_last;
  bool is_prepared = true;
  SegmentRunner runner{.run =
                           [&] {
                             if (!std::exchange(is_prepared, false)) move_on();
                             run_segment(versions, journal);
                             loaded_.reset();
                           },
                       .contents = [&](ArrayId id) { return versions.contents().at(id); },
                       .together = [&](const std::function<void()>& work) { world_.agree(work); }};
  if (journal != nullptr) {
    runner.save = [&] {
      PassResults nothing;
      versions.save({std::ssize(plan_.stages)}, Pass(), nothing, *journal);
    };
  }
  binder_->run_to_last(runner);
  if (has_earlier) move_on();
}

}  // namespace ferry::detail
