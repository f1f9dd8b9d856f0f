// Taking hold of a job's outputs, and going on from the work that is there.
#include "resume/earlier_formats.hpp"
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

std::optional<Checkpoint> JobRun::resume() {
  using Kept = Resumption::Kept;
  const Program& program = prepared_.program;
  start_.device = device_name();
  start_.settings = settings_of(session_.options());
  const std::string line = world_.on_first([&] { return lease_ ? last_checkpoint(*lease_, program, plan_) : ""; });
  const Checkpoint last = line.empty() ? Checkpoint{} : parse_checkpoint(line);
  const bool is_reached = reach_segment(last);
  Resumption resumption{.why = "what it had found for compress or by= does not suit this plan"};
  world_.agree([&] {
    if (!line.empty() && is_reached) resumption = resumption_of(last, program, plan_, start_.settings);
    // Other passes would have to find the lengths again, and a condition may then hold elsewhere.
    if (resumption.kept == Kept::kBoxes && !last.path.empty()) resumption = {.why = resumption.why};
    if (!lease_ || resumption.kept != Kept::kNothing) return;
    if (!line.empty()) lease_->set_aside(resumption.why);
    if (lease_->why_set_aside().empty()) return;
    check_new_outputs(prepared_);
    log_.info(
        fmt::format("ferry: computing the unfinished work on '{}' again, because {}. The old work stays on disk "
                    "until the output is complete",
                    prepared_.outputs[0].name.value, lease_->why_set_aside()));
  });
  if (resumption.kept == Kept::kNothing) {
    if (is_reached && !last.path.empty()) begin_segments();
    return std::nullopt;
  }
  if (resumption.plan) plan_ = std::move(*resumption.plan);
  start_ = std::move(resumption.start);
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
