// Preparing and planning a job.
#include "pipeline/launch_check.hpp"
#include "plan/describe.hpp"
#include "run/job_run.hpp"
#include "run/output_files.hpp"
#include "run/provenance.hpp"
#include "run/rehearsal.hpp"

namespace ferry::detail {

void JobRun::prepare_job(const Job& job) {
  options_ = {.tile = session_.options().tile, .cancel = cancel_, .kept = kept_};
  world_.agree([&] { options_.target = session_.device().target(); });
  prepared_ = prepare(job, session_, options_);
  note_array_names();
}

// The report counts the bytes that each array has been read for, in any segment.
void JobRun::note_array_names() {
  const std::vector<Array>& arrays = prepared_.program.arrays;
  report_.arrays.resize(std::max(report_.arrays.size(), arrays.size()));
  std::ranges::transform(arrays, report_.arrays.begin(), &Array::shown_name);
}

void JobRun::plan_job() {
  if (finds_lengths()) {
    world_.agree([&] {
      if (world_.is_first()) check_plans(prepared_, session_, options_);
    });
    take_series_from_disk(prepared_.program, prepared_.outputs, world_);
  } else {
    plan_segment();
  }
  // What else ranks must have in common to write one output.
  world_.check_same("the plan", [&] {
    std::string text = provenance_of(prepared_).fingerprint;
    for (const OutputFile& file : prepared_.outputs) text += file.path;
    return text;
  });
}

void JobRun::plan_segment() {
  world_.agree([&] {
    plan_ = make_plan(prepared_.program, session_.machine(), {}, plan_.left_on_card);
    loaded_.emplace(prepared_.program, prepared_.binaries, session_.device(), session_.kernel_cache(),
                    /*in_background=*/true);
    check_launches(plan_, *loaded_);
  });
  world_.check_same("the plan", [&] { return describe_plan(prepared_.program, plan_); });
}

void JobRun::warn_of_plan() {
  for (const std::string& warning : warnings_of(prepared_.program, plan_)) {
    if (warned_of_.insert(warning).second) log_.warn(warning);
  }
  if (log_.shows(Verbosity::kVerbose) && (!plan_.stages.empty() || prepared_.program.segment.is_last))
    log_.detail(describe_plan(prepared_.program, plan_));
}

}  // namespace ferry::detail
