#include "run/run_job.hpp"

#include <random>

#include "bind/preliminary_job.hpp"
#include "exec/engine.hpp"
#include "exec/launch_check.hpp"
#include "io/format.hpp"
#include "plan/describe.hpp"
#include "promise/promise_tests.hpp"
#include "promise/verdicts.hpp"
#include "resume/journal_writer.hpp"
#include "resume/plan_record.hpp"
#include "run/check_outputs.hpp"
#include "run/earlier_work.hpp"
#include "run/encoded_outputs.hpp"
#include "run/memory_outputs.hpp"
#include "run/netcdf_outputs.hpp"
#include "run/provenance.hpp"

namespace ferry::detail {
namespace {

// What a resumed run must have in common with the first for its bits to be equal.
std::string settings_of(const Machine& machine, const Options& options) {
  std::string settings = fmt::format("--device {}", machine.is_gpu ? "cuda" : "cpu");
  if (options.memory) settings += fmt::format(" --memory {}", *options.memory);
  for (const auto& [dim, length] : options.tile) settings += fmt::format(" --tile {}={}", dim.value, length.source);
  return settings;
}

// What ranks must have in common to write one output.
std::string summary_of(const PreparedJob& prepared, const Plan& plan) {
  std::string text = provenance_of(prepared).fingerprint + describe_plan(prepared.program, plan);
  for (const OutputFile& file : prepared.outputs) text += file.path;
  return text;
}

std::size_t bytes_to_read(const Program& program) {
  std::size_t bytes = 0;
  for (const Array& array : program.arrays) bytes += array.stored ? array.bytes() : 0;
  return bytes;
}

class JobRun {
 public:
  using Found = std::map<Preliminary::Key, Preliminary::Result>;

  JobRun(const Session& session, CancelToken cancel, JobReport& report, KeptCode* kept, Found found = {})
      : session_(session),
        cancel_(std::move(cancel)),
        world_(session.world()),
        log_(session.log()),
        report_(report),
        kept_(kept),
        found_(std::move(found)) {}

  bool run(const Job& job, std::size_t most_bytes) {
    report_.name = job.name;
    world_.agree([&] {
      const Replace replace = session_.options().replace;
      if (world_.is_first() && (replace == Replace::kNever || replace == Replace::kIfChanged))
        check_formats_of_names(job);
    });
    prepare_job(job, kPlanRevision);
    if (bytes_to_read(prepared_.program) > most_bytes) return false;
    if (job.is_preliminary) prepared_.warnings.clear();
    report_.warnings = prepared_.warnings;
    for (const std::string& warning : prepared_.warnings) log_.warn(warning);
    plan_job();
    if (prepared_.outputs.empty()) {
      world_.agree([&] { check_outputs(prepared_); });
      if (!job.is_preliminary && prepared_.program.wanted) run_preliminaries(job);
      warn_of_plan();
      execute_in_memory();
      return true;
    }
    const bool has_run_whole = run_planned(job);
    if (!has_run_whole && std::ranges::any_of(job.arrays, &ArraySpec::is_output_in_memory)) {
      lease_.reset();
      prepared_.outputs.clear();
      if (prepared_.program.wanted) run_preliminaries(job);
      execute_in_memory();
    }
    return true;
  }

  [[nodiscard]] double seconds() const { return stopwatch_.seconds(); }

 private:
  // False if earlier runs have done some of the work, or all.
  bool run_planned(const Job& job) {
    start_.settings = settings_of(session_.machine(), session_.options());

    Strings names;
    for (const OutputFile& file : prepared_.outputs) names.push_back(file.name.value);
    // It concerns only work that may have left such a loop too early, which shows once the work has been found.
    const bool has_until = prepared_.corrections.erase(Correction::kUntilNotMet) > 0;
    Lease::State state = world_.value_on_first([&] { return take_lease(job); });
    if (state != Lease::State::kNew && finds_late_corrections(job, state, has_until))
      state = world_.value_on_first([&] { return take_lease(job); });
    if (state == Lease::State::kUpToDate) {
      note_output_files();
      report_.outcome = JobReport::Outcome::kUpToDate;
      if (!job.is_preliminary) log_.info(fmt::format("ferry: {} is up to date; nothing to do", join(names)));
      return false;
    }
    if (!job.is_preliminary && prepared_.program.wanted) {
      const bool is_changed = run_preliminaries(job);
      state = world_.value_on_first([&] {
        lease_->keep_preliminaries();
        if (is_changed && lease_->checkpoint()) lease_->start_again("what it had found for compress or by= is gone");
        return lease_->state();
      });
    }
    std::optional<Checkpoint> resumed;
    if (state == Lease::State::kResumable)
      resumed = resume(job, parse_checkpoint(world_.on_first([&] { return journal_line(*lease_->checkpoint()); })));
    start_.plan = record_of(prepared_.program, plan_);
    warn_of_plan();
    execute(resumed);
    // The output of work that an earlier ferry began records only that one's corrections.
    if (has_until && resumed && world_.is_first()) remember_verdict(until_key());
    note_output_files();
    report_.seconds = stopwatch_.seconds();
    if (!job.is_preliminary) log_.info("ferry: " + summarise(report_, names));
    return !resumed;
  }

  [[nodiscard]] std::string until_key() const { return "until of " + provenance_of(prepared_).fingerprint; }

  // True if one of them concerns the work that is there, which the lease must then judge again.
  bool finds_late_corrections(const Job& job, Lease::State state, bool has_until) {
    const int had = world_.value_on_first(
        [&] { return corrections_of_work(prepared_.outputs, state == Lease::State::kResumable); });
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
      if (!JobRun(session_, cancel_, unused, kept_, found_).keeps_promises(job))
        prepared_.corrections.insert(Correction::kUntestedCut);
    }
    return prepared_.corrections.size() > known;
  }

  // Runs the job, and throws its results away, until each step has been tested. Nothing says how an earlier ferry cut
  // it, so every split dim counts.
  bool keeps_promises(const Job& job) {
    struct AllTested {};
    prepare_job(job, kPlanRevision);
    const std::string key = world_.on_first([&] { return "all of " + provenance_of(prepared_).fingerprint; });
    if (world_.value_on_first([&] { return recall_verdict(key).has_value(); })) return true;
    prepared_.outputs.clear();
    try {
      if (!job.is_preliminary && prepared_.program.wanted) {
        run_preliminaries(job);
      } else {
        plan_job();
      }
      PromiseTests tests = promise_tests(true);
      MemoryOutputs memory(prepared_.program, world_);
      if (!tests.is_finished()) {
        run_unsaved(memory, [&](const auto&... start) {
          const bool may_start = tests.before(start...);
          if (tests.is_finished()) throw AllTested();
          return may_start;
        });
      }
    } catch (const AllTested&) {  // NOLINT(bugprone-empty-catch)
    } catch (const SharedError& error) {
      if (error.status() != Status::kBadInput) throw;
      return false;
    }
    if (world_.is_first()) remember_verdict(key);
    return true;
  }

  [[nodiscard]] PromiseTests promise_tests(bool tests_uncut_dims = false) const {
    return {{prepared_.program, prepared_.binaries, prepared_.contents, plan_,
             [this] { return provenance_of(prepared_).fingerprint; }, tests_uncut_dims},
            session_,
            cancel_};
  }

  void warn_of_plan() const {
    for (const std::string& warning : warnings_of(prepared_.program, plan_)) log_.warn(warning);
    if (log_.shows(Verbosity::kVerbose)) log_.detail(describe_plan(prepared_.program, plan_));
  }

  void note_output_files() {
    for (const OutputFile& file : prepared_.outputs) {
      for (std::size_t i = 0; i < file.arrays.size(); ++i) {
        const Array& array = prepared_.program.arrays[file.arrays[i]];
        report_.outputs[array.name()] = {
            array.stored_info(), {file.members.begin(), file.members.end()}, array.spec.dataset.value};
        note_encoding(array, file, file.layout.datasets[i], report_.outputs[array.name()]);
        if (!prepared_.program.wanted || file.format->is_for_images()) continue;
        // The run that wrote it found the length of a dim.
        world_.agree([&] {
          report_.outputs[array.name()].info =
              file.format->open(file.path, array.spec.dataset.value, {}).source->info();
        });
      }
    }
  }

  // Each is a job with an output of its own, so it is resumed or skipped like any other. True if one had work to do.
  bool run_preliminaries(const Job& job) {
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
      prepare_job(job, kPlanRevision);
    }
    plan_job();
    return is_changed;
  }

  void prepare_job(const Job& job, int revision) {
    Target target;
    world_.agree([&] { target = session_.device().target(); });
    loaded_.reset();
    prepared_ = prepare(job, session_,
                        {.target = target,
                         .tile = session_.options().tile,
                         .cancel = cancel_,
                         .revision = revision,
                         .found = found_,
                         .kept = kept_});
    report_.arrays.clear();
    for (const Array& array : prepared_.program.arrays) report_.arrays.push_back(array.name());
  }

  void plan_job() {
    world_.agree([&] {
      plan_ = make_plan(prepared_.program, session_.machine());
      loaded_.emplace(prepared_.program, prepared_.binaries, session_.device(), session_.kernel_cache());
      check_launches(plan_, *loaded_);
    });
    world_.check_same("the plan", [&] { return summary_of(prepared_, plan_); });
  }

  // Gives nothing if the work has been given up.
  std::optional<Checkpoint> resume(const Job& job, const Checkpoint& checkpoint) {
    const bool is_earlier = checkpoint.plan.program_revision < kPlanRevision;
    if (is_earlier) {
      prepare_job(job, checkpoint.plan.program_revision);
      plan_job();
    }
    std::optional<Plan> plan;
    world_.agree([&] {
      plan = plan_for_resuming(prepared_.program, session_.machine(), checkpoint);
      std::string reason = "its passes cannot be planned here as they were, perhaps for lack of memory";
      if (plan && is_earlier && has_left_a_loop(*plan, checkpoint.position)) {
        plan.reset();
        reason =
            fmt::format("ferry has corrected {}, and it is past such a loop", subject_of(Correction::kUntilNotMet));
      }
      if (!plan && lease_) lease_->start_again(reason);
    });
    if (!plan && is_earlier) {
      prepare_job(job, kPlanRevision);
      plan_job();
    }
    if (!plan) return std::nullopt;
    plan_ = std::move(*plan);
    start_ = checkpoint;
    report_.tiles_resumed += start_.tiles + (start_.first_step ? start_.done.count() : 0);
    log_.info(fmt::format("ferry: resuming, with {} done", counted(report_.tiles_resumed, "tile")));
    return checkpoint;
  }

  Lease::State take_lease(const Job& job) {
    check_outputs(prepared_);
    Provenance provenance = provenance_of(prepared_);
    provenance.dependencies = dependencies_of(prepared_);
    lease_.emplace(prepared_.program, prepared_.outputs, std::move(provenance), prepared_.corrections,
                   job.is_preliminary, session_.options(), ReadingContext{session_.workers(), cancel_});
    if (const auto& last = lease_->checkpoint(); last && last->settings != start_.settings) {
      lease_->start_again(fmt::format("it was started with '{}', and now has '{}'", last->settings, start_.settings));
    }
    if (lease_->state() == Lease::State::kNew) {
      for (const OutputFile& file : prepared_.outputs) check_netcdf_output(prepared_.program, file);
    }
    return lease_->state();
  }

  void execute(const std::optional<Checkpoint>& resumed) {
    PromiseTests tests = promise_tests();
    // What an earlier ferry has written of it holds NaN, and has no attribute for a mark.
    const bool keeps_nan = resumed && world_.value_on_first([&] { return lease_->begun_with().corrections; }) <
                                          static_cast<int>(Correction::kPackedOutput);
    if (keeps_nan) {
      for (OutputFile& file : prepared_.outputs) remove_default_marks(prepared_.program, file);
    }
    Outputs outputs(
        prepared_.outputs, lease_ ? &*lease_ : nullptr, resumed, [&] { return imported_by(prepared_); }, session_,
        cancel_);
    JournalWriter checkpointer(world_, outputs, lease_ ? &*lease_ : nullptr, start_, cancel_);
    MemoryOutputs memory(prepared_.program, world_);
    EncodedOutputs encoded(prepared_.program, memory.sinks(outputs.sinks()));
    if (!keeps_nan) encoded.add(prepared_.outputs);
    Engine engine(plan_, *loaded_, session_,
                  {prepared_.contents, encoded.sinks(), scratch_folder(session_.options(), prepared_.outputs[0].path)},
                  cancel_, &checkpointer, start_);
    const auto take_stock = [&] {
      report_ranks(engine);
      report_.has_progressed |= checkpointer.has_progressed();
    };
    try {
      engine.run(std::bind_front(&PromiseTests::before, &tests));
      outputs.publish();
    } catch (const SharedError&) {
      take_stock();
      throw;
    }
    take_stock();
    note_marked_values(encoded);
    tests.finish();
    if (lease_) lease_->finish();
    report_.has_progressed = true;
    report_.outcome = JobReport::Outcome::kDone;
    if (!resumed) memory.finish(report_.outputs);
  }

  void run_unsaved(MemoryOutputs& memory, const Engine::Inspector& inspector) {
    const auto number = world_.value_on_first([] { return std::random_device()(); });
    const fs::path home = world_.spans_nodes() ? "." : environment("TMPDIR").value_or("/var/tmp");
    const fs::path scratch = session_.options().scratch.value_or(home) / fmt::format("ferry-{:08x}.scratch", number);
    const std::shared_ptr<void> removal(nullptr, [&](void*) {
      if (std::error_code missing; world_.is_first()) fs::remove_all(scratch, missing);
    });
    const EncodedOutputs encoded(prepared_.program, memory.sinks({}));
    Engine engine(plan_, *loaded_, session_, {prepared_.contents, encoded.sinks(), scratch}, cancel_);
    engine.run(inspector);
    report_ranks(engine);
    note_marked_values(encoded);
  }

  void note_marked_values(const EncodedOutputs& encoded) {
    for (const std::string& warning : encoded.warnings(world_)) log_.warn(report_.warnings.emplace_back(warning));
  }

  // For the outputs that have no file.
  void execute_in_memory() {
    PromiseTests tests = promise_tests();
    MemoryOutputs memory(prepared_.program, world_);
    run_unsaved(memory, std::bind_front(&PromiseTests::before, &tests));
    tests.finish();
    memory.finish(report_.outputs);
    report_.seconds = stopwatch_.seconds();
    report_.has_progressed = true;
    report_.outcome = JobReport::Outcome::kDone;
  }

  void report_ranks(const Engine& engine) {
    const RankResources& resources = session_.resources().at(static_cast<std::size_t>(world_.rank()));
    report_.ranks = gather_reports(world_, {session_.rank(), resources.host, session_.device().name(),
                                            resources.gpu ? resources.gpu->uuid : "", engine.statistics()});
  }

  const Session& session_;
  CancelToken cancel_;
  const World& world_;
  const Log& log_;
  JobReport& report_;
  KeptCode* kept_;
  Found found_;
  Stopwatch stopwatch_;
  PreparedJob prepared_;
  Plan plan_;
  std::optional<LoadedProgram> loaded_;
  std::optional<Lease> lease_;
  Checkpoint start_;
};

}  // namespace

bool run_job(const Job& job, const Session& session, const CancelToken& cancel, JobReport& report,
             std::size_t most_bytes, KeptCode* kept) {
  JobRun run(session, cancel, report, kept);
  try {
    return run.run(job, most_bytes);
  } catch (const SharedError& error) {
    const bool is_stopped = error.status() == Status::kStopped;
    report.outcome = is_stopped ? JobReport::Outcome::kStopped : JobReport::Outcome::kFailed;
    if (!is_stopped) report.error = error.str();
    report.seconds = run.seconds();
    throw;
  }
}

}  // namespace ferry::detail
