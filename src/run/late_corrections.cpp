// Corrections whose bearing on a job shows only once its earlier work has been found.
#include "promise/verdicts.hpp"
#include "run/earlier_work.hpp"
#include "run/job_run.hpp"
#include "run/provenance.hpp"

namespace ferry::detail {

std::string JobRun::until_key() const { return "until of " + provenance_of(prepared_).fingerprint; }

bool JobRun::finds_late_corrections(const Job& job, Lease::State state, bool has_until) {
  const int had = world_.value_on_first([&] {
    return lease_ && state == Lease::State::kResumable ? lease_->begun_with().corrections
                                                       : corrections_of_outputs(prepared_.outputs);
  });
  const std::size_t known = prepared_.corrections.size();
  if (had < static_cast<int>(Correction::kUntilNotMet) && has_until && state == Lease::State::kUpToDate &&
      world_.value_on_first([&] { return !recall_verdict(until_key()); }))
    prepared_.corrections.insert(Correction::kUntilNotMet);
  if (had < static_cast<int>(Correction::kGpuFusedMultiply) &&
      world_.value_on_first([&] { return would_fuse_products(prepared_, session_, cancel_); }))
    prepared_.corrections.insert(Correction::kGpuFusedMultiply);
  if (had < static_cast<int>(Correction::kUntestedCut) &&
      std::ranges::any_of(
          prepared_.program.steps, [](const Step& step) { return is_to_be_tested(step) && !step.split.empty(); })) {
    JobReport unused;
    if (!JobRun(session_, cancel_, unused, kept_).keeps_promises(job))
      prepared_.corrections.insert(Correction::kUntestedCut);
  }
  return prepared_.corrections.size() > known;
}

bool JobRun::keeps_promises(const Job& job) {
  prepare_job(job);
  const std::string key = world_.on_first([&] { return "all of " + provenance_of(prepared_).fingerprint; });
  if (world_.value_on_first([&] { return recall_verdict(key).has_value(); })) return true;
  prepared_.outputs.clear();
  try {
    plan_job();
    begin_segments();
    only_tests_ = true;
    execute_in_memory();
  } catch (const AllTested&) {  // NOLINT(bugprone-empty-catch)
  } catch (const SharedError& error) {
    if (error.status() != Status::kBadInput) throw;
    return false;
  }
  if (world_.is_first()) remember_verdict(key);
  return true;
}

}  // namespace ferry::detail
