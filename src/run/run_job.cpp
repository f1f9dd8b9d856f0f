#include "run/run_job.hpp"

#include "plan/describe.hpp"
#include "run/engine.hpp"

namespace ferry::detail {
namespace {

std::optional<Interruption> interruption_of(const std::optional<Checkpoint>& checkpoint) {
  if (!checkpoint || !checkpoint->first_step) return std::nullopt;
  const bool is_begun = checkpoint->done.count() > 0;
  return Interruption{*checkpoint->first_step, is_begun ? std::optional(checkpoint->tiling) : std::nullopt,
                      is_begun || checkpoint->position.back() > 0};
}

// What a resumed run must have in common with the first, for its positions to mean the same and its bits to be equal.
Checkpoint settings_of(const Model& model, const Plan& plan, const Options& options) {
  Checkpoint settings;
  settings.settings = fmt::format("--device {}", plan.machine.is_gpu ? "cuda" : "cpu");
  if (options.memory) settings.settings += fmt::format(" --memory {}", *options.memory);
  for (const auto& [dim, length] : options.tile)
    settings.settings += fmt::format(" --tile {}={}", dim.value, length.source);
  std::string passes;
  const auto add = [&](const Pass& pass, bool with_tiles) {
    for (const StepId id : pass.steps) passes += fmt::format("{} {};", id, model.steps[id].label);
    for (const Tiling::Axis& axis : pass.tiling.axes)
      passes += with_tiles ? fmt::format("{}={},", axis.dim, axis.length) : "";
    passes += "\n";
  };
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    if (!pass.steps.empty()) add(pass, pass.fixed_order);
  });
  for (const auto& save : plan.saves) add(save.second, true);
  for (const Array& array : model.arrays) passes += array.name() + ",";
  settings.passes = digest(passes);
  return settings;
}

class JobRun {
 public:
  JobRun(const Session& session, JobReport& report)
      : session_(session), world_(session.world()), log_(session.log()), report_(report) {}

  void run(Job job) {
    report_.name = job.name;
    Target target;
    world_.agree([&] { target = session_.device().target(); });
    prepared_ = prepare(std::move(job), session_.options().tile, target, session_);
    for (const Array& array : prepared_.model.arrays) report_.arrays.push_back(array.name());
    for (const std::string& warning : report_.warnings = prepared_.inputs.warnings) log_.warn(warning);
    world_.agree([&] {
      plan_ = make_plan(prepared_.model, session_.machine());
      functions_.emplace(prepared_, session_);
      functions_->check(plan_);
    });
    start_ = settings_of(prepared_.model, plan_, session_.options());

    Strings names;
    const std::string found = world_.on_first([&] {
      for (const OutputFile& file : prepared_.outputs) names.push_back(file.name.value);
      return claim();
    });
    if (found == "done") {
      report_.outcome = JobReport::Outcome::kUpToDate;
      return log_.info(fmt::format("ferry: {} is up to date; nothing to do", join(names)));
    }
    std::optional<Checkpoint> resumed;
    if (!found.empty()) {
      start_ = resumed.emplace(parse_checkpoint(found));
      world_.agree([&] { plan_ = make_plan(prepared_.model, session_.machine(), interruption_of(resumed)); });
      report_.tiles_resumed = start_.tiles + (start_.first_step ? start_.done.count() : 0);
      log_.info(fmt::format("ferry: resuming, with {} done", counted(report_.tiles_resumed, "tile")));
    }
    if (log_.shows(Verbosity::kVerbose)) log_.detail(describe_plan(prepared_.model, plan_));
    execute(resumed);
    report_.seconds = stopwatch_.seconds();
    log_.info("ferry: " + summarise(report_, names));
  }

  [[nodiscard]] double seconds() const { return stopwatch_.seconds(); }

 private:
  // Gives "done", the checkpoint to resume from, or nothing.
  std::string claim() {
    if (claim_.emplace(prepared_, session_.options()).up_to_date()) return "done";
    if (const auto& last = claim_->checkpoint();
        last && (last->settings != start_.settings || last->passes != start_.passes)) {
      claim_->start_again(last->settings == start_.settings ? "this ferry plans it in another way"
                                                            : fmt::format("it was started with '{}', and now has '{}'",
                                                                          last->settings, start_.settings));
    }
    return claim_->checkpoint() ? journal_line(*claim_->checkpoint()) : "";
  }

  void execute(const std::optional<Checkpoint>& resumed) {
    Outputs outputs(prepared_, claim_ ? claim_->provenance() : Provenance{}, resumed, session_);
    Ledger ledger(prepared_, session_, outputs, claim_ ? &*claim_ : nullptr, start_);
    Engine engine(plan_, *functions_, session_, ledger, start_);
    const auto take_stock = [&] {
      const Seat& seat = session_.seats().at(static_cast<std::size_t>(world_.rank()));
      report_.ranks = gather_reports(world_, {session_.rank(), seat.host, session_.device().name(),
                                              seat.gpu ? seat.gpu->uuid : "", engine.tally()});
      report_.has_progressed = ledger.has_progressed();
    };
    try {
      engine.run();
      outputs.publish();
    } catch (const SharedError&) {
      take_stock();
      throw;
    }
    take_stock();
    if (claim_) claim_->finish();
    report_.has_progressed = true;
    report_.outcome = JobReport::Outcome::kDone;
  }

  const Session& session_;
  const World& world_;
  const Log& log_;
  JobReport& report_;
  Stopwatch stopwatch_;
  Prepared prepared_;
  Plan plan_;
  std::optional<Functions> functions_;
  std::optional<Claim> claim_;
  Checkpoint start_;
};

}  // namespace

void run_job(Job job, const Session& session, JobReport& report) {
  JobRun run(session, report);
  try {
    run.run(std::move(job));
  } catch (const SharedError& error) {
    const bool is_stopped = error.status() == Status::kStopped;
    report.outcome = is_stopped ? JobReport::Outcome::kStopped : JobReport::Outcome::kFailed;
    if (!is_stopped) report.error = error.str();
    report.seconds = run.seconds();
    throw;
  }
}

}  // namespace ferry::detail
