// Taking hold of a job's outputs, and going on from the work that is there.
#include "resume/earlier_formats.hpp"
#include "resume/plan_record.hpp"
#include "resume/resumption.hpp"
#include "run/check_outputs.hpp"
#include "run/job_run.hpp"
#include "run/provenance.hpp"
#include "store/finished_boxes.hpp"

namespace ferry::detail {
namespace {

std::string settings_of(const Options& options) {
  Strings settings;
  if (options.memory) settings.push_back(fmt::format("--memory {}", *options.memory));
  for (const auto& [dim, length] : options.tile)
    settings.push_back(fmt::format("--tile {}={}", dim.value, length.source));
  return join(settings, " ");
}

// In today's format. Empty if the work has been set aside.
std::string last_checkpoint(Lease& lease, const Program& program, const Plan& plan) {
  const std::optional<Checkpoint>& last = lease.checkpoint();
  if (!last) return "";
  if (last->format == kJournalFormat) return journal_line(*last);
  const Migration migration = migrated(*last, program, plan);
  if (migration.checkpoint) return journal_line(*migration.checkpoint);
  lease.set_aside(migration.why_not);
  return "";
}

}  // namespace

Lease::State JobRun::take_lease() {
  check_outputs(prepared_);
  Provenance provenance = provenance_of(prepared_);
  provenance.dependencies = dependencies_of(prepared_);
  Lease& lease = lease_.emplace(prepared_.program, prepared_.outputs, std::move(provenance), prepared_.corrections,
                                session_.options(), ReadingContext{session_.thread_pool(), cancel_});
  if (const auto& last = lease.checkpoint(); last && last->device != device_name())
    lease.start_again(
        fmt::format("it was started with '--device {}', and now has '--device {}'", last->device, device_name()));
  if (lease.state() == Lease::State::kNew) check_new_outputs(prepared_);
  return lease.state();
}

std::string JobRun::device_name() const { return session_.machine().is_gpu ? "cuda" : "cpu"; }

void JobRun::begin_again(const std::string& why) {
  world_.agree([&] {
    if (!lease_) return;
    if (lease_->checkpoint()) lease_->set_aside(why);
    if (lease_->why_set_aside().empty()) return;
    if (!finds_lengths()) check_new_outputs(prepared_);
    const std::string& words = report_.warnings.emplace_back(
        fmt::format("computing the unfinished work on '{}' again, because {}. The old work stays on disk "
                    "until the output is complete",
                    prepared_.outputs[0].name.value, lease_->why_set_aside()));
    // A correction may give the job another meaning, so a quiet run says it too.
    log_.shows(Verbosity::kNormal) ? log_.info("ferry: " + words) : log_.warn(words);
  });
  if (!prepared_.program.segment.is_first) begin_segments();
  report_.tiles_resumed = 0;
  start_ = {};
  start_.device = device_name();
  start_.settings = settings_of(session_.options());
  start_.plan = record_of(prepared_.program, plan_);
}

std::optional<Checkpoint> JobRun::resume() {
  using Kept = Resumption::Kept;
  const Program& program = prepared_.program;
  const std::string line = world_.on_first([&] { return lease_ ? last_checkpoint(*lease_, program, plan_) : ""; });
  Resumption resumption;
  if (!line.empty()) {
    Checkpoint last = parse_checkpoint(line);
    if (!reach_segment(last)) last.plan.digest.clear();
    world_.agree([&] {
      resumption = resumption_of(last, program, plan_, settings_of(session_.options()), prepared_.job.kernels);
    });
  }
  if (resumption.kept == Kept::kNothing) {
    begin_again(resumption.why);
    return std::nullopt;
  }
  if (resumption.kept == Kept::kBoxes && !program.segment.is_first) begin_segments();
  if (resumption.plan) plan_ = std::move(*resumption.plan);
  start_ = std::move(resumption.start);
  start_.plan = record_of(program, plan_, resumption.kept == Kept::kBoxes ? PlanRecord{} : start_.plan);
  report_.tiles_resumed += SkippedWork(program, plan_, start_).tile_count();
  if (resumption.kept != Kept::kTiles) {
    log_.info(fmt::format(
        "ferry: the work goes on under another plan, because {}. {}, and the rest is computed again", resumption.why,
        resumption.kept == Kept::kPasses ? "Finished passes and what is written stay" : "What is written stays"));
  }
  log_.info(fmt::format("ferry: resuming, with {} done", counted(report_.tiles_resumed, "tile")));
  return start_;
}

}  // namespace ferry::detail
