#include <deque>

#include "cli/commands.hpp"
#include "core/json.hpp"
#include "pipeline/launch_check.hpp"
#include "plan/describe.hpp"
#include "plan/describe_job.hpp"
#include "run/check_outputs.hpp"
#include "run/output_files.hpp"
#include "run/rehearsal.hpp"
#include "session/session.hpp"

namespace ferry::detail {
namespace {

Machine machine_for(const Arguments& arguments, const Session& session) {
  Machine machine = arguments.arch.empty() ? session.machine() : session.usual_machine(Target{arguments.arch});
  machine.ranks = arguments.ranks;
  if (arguments.has_any_memory) machine.host_bytes = machine.device_bytes = std::size_t{1} << 42U;
  return machine;
}

/// What `check` has to say of a job that it does not refuse.
struct CheckedJob {
  PreparedJob prepared;
  JobDescription description;
  Strings warnings;
  Strings notes;
  Strings implementations;
  Strings kernels;
  std::unordered_map<std::string, std::string> first_users;  ///< The label of the first step with each source.
};

class ChainChecker {
 public:
  ChainChecker(const Arguments& arguments, const Session& session, const Target& target)
      : arguments_(arguments), session_(session), target_(target) {}

  // An earlier job's outputs have their largest lengths. A job that cannot take those may still take the true ones, so
  // it is refused only if it fails with shorter ones too.
  CheckedJob check(const Job& job) {
    std::optional<CheckedJob> checked;
    const TrialOutcome outcome = try_lengths(trial_limits(TrialOrder::kLargest, longest_), [&](TrialLength& trial) {
      if (bound_) trial.within(*bound_);
      PlannedOutputs shorter;
      for (const Job* earlier : trial.limit() == longest_ ? std::vector<const Job*>{} : jobs_)
        add_outputs(check_alone(*earlier, shorter, trial.limit()), shorter);
      checked = check_alone(job, trial.limit() == longest_ ? planned_ : shorter, trial.limit());
      if (trial.limit() != longest_) planned_ = std::move(shorter);
    });
    if (!checked) fail("no length was tried");
    longest_ = outcome.limit;
    are_largest_ = are_largest_ && outcome.is_largest;
    if (bound_) {
      checked->notes.push_back(fmt::format(
          "Lengths that an earlier job finds are shown as {}",
          are_largest_ ? "the largest possible" : "shorter examples, since the largest possible would be refused"));
    }
    add_outputs(*checked, planned_);
    jobs_.push_back(&job);
    const Program& program = checked->prepared.program;
    for (const Array& array : program.arrays) {
      if (array.spec.role != Role::kOutput || !program.has_trial_length(array.dims)) continue;
      are_largest_ = are_largest_ && checked->prepared.trial.is_largest;
      for (const DimId dim : array.dims) bound_ = std::max(bound_.value_or(0), program.dims[dim].bound.value_or(0));
    }
    return std::move(*checked);
  }

 private:
  static void add_outputs(const CheckedJob& checked, PlannedOutputs& planned) {
    for (const OutputFile& file : checked.prepared.outputs) add_planned(file, planned);
  }

  [[nodiscard]] CheckedJob check_alone(const Job& job, const PlannedOutputs& planned, Index longest) const {
    const PrepareOptions options{.target = target_,
                                 .tile = arguments_.options.tile,
                                 .planned = planned,
                                 .trial_order = TrialOrder::kLargest,
                                 .longest = longest};
    CheckedJob checked{prepare(job, session_, options)};
    const PreparedJob& prepared = checked.prepared;
    check_outputs(prepared);
    check_new_outputs(prepared);
    const TrialOutcome outcome = rehearse(prepared, session_, machine_for(arguments_, session_), options,
                                          [&](const auto&... segment) { check_segment(checked, segment...); });
    if (!prepared.program.is_outline) return checked;
    if (outcome.is_largest) {
      checked.notes.emplace_back(
          "What follows a found length is planned once that is known, and is shown for the largest");
    } else {
      checked.description.forget_trials();
      checked.notes.emplace_back("What follows the found length is planned once that is known");
    }
    if (const auto& refusal = outcome.first_refusal ? outcome.first_refusal : prepared.trial.first_refusal)
      checked.notes.push_back(fmt::format("The largest length would be refused: {}", refusal->what()));
    return checked;
  }

  void check_segment(CheckedJob& checked, const Program& program, const Plan& plan,
                     const std::vector<Binary>& binaries) const {
    if (program.segment.is_first) {
      checked.warnings = checked.prepared.warnings;
      checked.notes.clear();
      checked.implementations.clear();
      checked.kernels.clear();
      checked.first_users.clear();
    }
    if (arguments_.arch.empty()) {
      check_launches(plan, LoadedProgram(program, binaries, session_.device(), session_.kernel_cache()));
    } else if (!arguments_.is_arch_a_guess && !check_launches(plan, program, binaries, target_)) {
      checked.warnings.push_back(fmt::format(
          "a kernel is PTX, as given or because NVRTC does not know {}, so its limits are not checked", target_.arch));
    }
    std::ranges::move(warnings_of(program, plan), std::back_inserter(checked.warnings));
    checked.description.add(program, plan);
    for (const Step& step : program.steps) {
      if (step.spec() != nullptr && !step.spec()->chosen.empty())
        checked.notes.push_back(fmt::format("{} has {}", step.label, step.spec()->chosen));
      if (!step.implementations.empty())
        checked.implementations.push_back(fmt::format("{} is {}", step.label, join(step.implementations, "; ")));
      const auto* kernel = step.as<GeneratedKernel>();
      if (kernel == nullptr) continue;
      const auto [first, is_new] = checked.first_users.try_emplace(kernel->code, step.label);
      checked.kernels.push_back(is_new ? fmt::format("\n// {}\n{}", step.label, kernel->code)
                                       : fmt::format("// {} has the kernel of {}", step.label, first->second));
    }
  }

  const Arguments& arguments_;
  const Session& session_;
  const Target& target_;
  std::vector<const Job*> jobs_;  // Those that have been checked. The caller keeps them.
  PlannedOutputs planned_;
  Index longest_ = TrialLength::kNoLimit;  // The limit that `planned_` was made with.
  std::optional<Index> bound_;             // The largest length that they may find for an output.
  bool are_largest_ = true;
};

}  // namespace

std::string check_jobs(const Arguments& arguments, const Log& log) {
  const World alone;
  const std::vector<LoadedFile> files = load_job_files(arguments, alone);
  Options options = arguments.options;
  const bool elsewhere = !arguments.arch.empty();
  if (elsewhere) options.device = DeviceChoice::kCpu;
  const Log only_warnings(Verbosity::kQuiet);
  const Session session(alone, options, arguments.json && log.shows(Verbosity::kQuiet) ? only_warnings : log);
  const Target target = elsewhere ? Target{arguments.arch} : session.device().target();
  const std::string target_name = target.is_cuda() ? target.arch : "cpu";

  std::deque<Combinations> all;
  ChainChecker chain(arguments, session, target);
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const LoadedFile& loaded : files) {
    const Combinations& combinations = all.emplace_back(loaded.file, loaded.overrides, alone);
    if (combinations.is_batch()) static_cast<void>(combinations.survey(session.thread_pool()));
    if (combinations.is_batch() && !arguments.json) {
      log.info(fmt::format("{}: {}; this is the first, {}", loaded.file.path(),
                           counted(combinations.count(), "combination"), combinations.describe(0)));
    }
    CheckedJob checked = chain.check(combinations.first());
    const PreparedJob& prepared = checked.prepared;
    for (const std::string& warning : checked.warnings) log.warn(warning);
    list.push_back({{"name", prepared.job.name},
                    {"target", target_name},
                    {"ranks", arguments.ranks},
                    {"combinations", combinations.count()}});
    checked.description.move_json_to(list.back(), prepared.program);
    if (arguments.json) continue;
    log.info(fmt::format("{}: ok for {}, {}\n{}", prepared.job.path, target_name, counted(arguments.ranks, "rank"),
                         checked.description.text(prepared.program)));
    for (const std::string& note : checked.notes) log.info(note);
    for (const std::string& line : checked.implementations) log.detail(line);
    for (const std::string& kernel : checked.kernels) log.detail(kernel);
  }
  return dump_json(nlohmann::ordered_json{{"jobs", std::move(list)}}, 2);
}

}  // namespace ferry::detail
