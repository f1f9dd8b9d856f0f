// Preparing and planning a job, and finding the lengths that its plan waits for.
#include "bind/preliminary_job.hpp"
#include "formats/format.hpp"
#include "pipeline/launch_check.hpp"
#include "plan/describe.hpp"
#include "run/job_run.hpp"
#include "run/provenance.hpp"

namespace ferry::detail {
namespace {

// What ranks must have in common to write one output.
std::string summary_of(const PreparedJob& prepared, const Plan& plan) {
  std::string text = provenance_of(prepared).fingerprint + describe_plan(prepared.program, plan);
  for (const OutputFile& file : prepared.outputs) text += file.path;
  return text;
}

}  // namespace

void JobRun::prepare_job(const Job& job) {
  Target target;
  world_.agree([&] { target = session_.device().target(); });
  loaded_.reset();
  prepared_ =
      prepare(job, session_,
              {.target = target, .tile = session_.options().tile, .cancel = cancel_, .found = found_, .kept = kept_});
  report_.arrays.clear();
  for (const Array& array : prepared_.program.arrays) report_.arrays.push_back(array.name());
}

void JobRun::plan_job() {
  world_.agree([&] {
    plan_ = make_plan(prepared_.program, session_.machine());
    loaded_.emplace(prepared_.program, prepared_.binaries, session_.device(), session_.kernel_cache());
    check_launches(plan_, *loaded_);
  });
  world_.check_same("the plan", [&] { return summary_of(prepared_, plan_); });
}

void JobRun::warn_of_plan() const {
  for (const std::string& warning : warnings_of(prepared_.program, plan_)) log_.warn(warning);
  if (log_.shows(Verbosity::kVerbose)) log_.detail(describe_plan(prepared_.program, plan_));
}

bool JobRun::run_preliminaries(const Job& job) {
  const bool is_in_memory = prepared_.outputs.empty();
  bool is_changed = false;
  while (const std::optional<Preliminary> wanted = prepared_.program.wanted) {
    const fs::path file = is_in_memory ? ""
                                       : preliminary_folder(prepared_.outputs[0].path) /
                                             fmt::format("{}-{}.h5", wanted->key.first, wanted->key.second);
    log_.detail(fmt::format("ferry: finding the length of a dim of step {}", wanted->key.first));
    JobReport report;
    try {
      JobRun(session_, cancel_, report, kept_, found_).run(preliminary_job(job, *wanted, file), SIZE_MAX);
    } catch (const SharedError& error) {
      report_.has_progressed |= report.has_progressed;
      if (lease_ && error.status() != Status::kBadInput) lease_->keep_preliminaries();
      throw;
    }
    report_.has_progressed |= report.has_progressed;
    report_.tiles_resumed += report.tiles_resumed;
    is_changed |= report.outcome != JobReport::Outcome::kUpToDate;
    world_.agree([&] {
      const auto open = [&](const char* name) {
        if (!is_in_memory) return format_of(file).open(file, fmt::format("/{}", name), {}).source;
        const OutputPlace& place = report.outputs.at(name);
        const auto both =
            std::make_shared<std::pair<OutputPlace, SourcePtr>>(place, borrowed(place.info, place.data->data()));
        return SourcePtr(both, both->second.get());
      };
      found_[wanted->key] = {open(kPreliminaryOutputs[0]),
                             wanted->dims.empty() ? nullptr : open(kPreliminaryOutputs[1])};
    });
    prepare_job(job);
  }
  plan_job();
  return is_changed;
}

}  // namespace ferry::detail
