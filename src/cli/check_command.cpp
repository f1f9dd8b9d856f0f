#include <deque>

#include "batch/run_batch.hpp"
#include "cli/commands.hpp"
#include "core/json.hpp"
#include "pipeline/launch_check.hpp"
#include "plan/describe.hpp"
#include "plan/describe_job.hpp"
#include "plan/job_cost.hpp"
#include "run/check_outputs.hpp"
#include "run/disk_needs.hpp"
#include "run/output_files.hpp"
#include "run/rehearsal.hpp"
#include "run/run_job.hpp"
#include "session/session.hpp"

namespace ferry::detail {
namespace {

Machine machine_for(const Arguments& arguments, const Session& session) {
  Machine machine = arguments.arch.empty() ? session.machine() : session.usual_machine(Target{arguments.arch});
  machine.ranks = arguments.ranks;
  if (arguments.has_any_memory) machine.host_bytes = machine.device_bytes = std::size_t{1} << 42U;
  return machine;
}

// A login node's cores say nothing about those beside a GPU that is elsewhere.
int threads_for(const Arguments& arguments, const Session& session) {
  constexpr int kUsualThreadsForAGpu = 16;
  return arguments.arch.empty() ? session.resources().front().threads
                                : arguments.options.threads.value_or(kUsualThreadsForAGpu);
}

/// What `check` has to say of a job that it does not refuse.
struct CheckedJob {
  PreparedJob prepared;
  JobCost cost;
  DiskNeeds disk_needs;
  JobDescription description;
  Strings warnings;
  Strings notes;
  Strings implementations;
  Strings kernels;
  std::unordered_map<std::string, std::string> first_users;  ///< The label of the first step with each source.
  bool is_side_by_side = false;  ///< Whether it is planned as one of a batch's small combinations.
  bool may_not_fit = false;
};

class ChainChecker {
 public:
  ChainChecker(const Arguments& arguments, const Session& session, const Target& target)
      : arguments_(arguments), session_(session), target_(target) {}

  // An earlier job's outputs have their largest lengths. A job that cannot take those may still take the true ones, so
  // it is refused only if it fails with shorter ones too.
  // `small_combinations` counts those of its batch, if it is one of them.
  CheckedJob check(const Job& job, Index small_combinations) {
    std::optional<CheckedJob> checked;
    const TrialOutcome outcome = try_lengths(trial_limits(TrialOrder::kLargest, longest_), [&](TrialLength& trial) {
      if (bound_) trial.within(*bound_);
      PlannedOutputs shorter;
      for (const Job* earlier : trial.limit() == longest_ ? std::vector<const Job*>{} : jobs_)
        add_outputs(check_alone(*earlier, shorter, trial.limit()), shorter);
      checked = check_alone(job, trial.limit() == longest_ ? planned_ : shorter, trial.limit(), small_combinations);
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
    if (bound_) checked->cost.weaken(are_largest_ ? Exactness::kAtMost : Exactness::kAtLeast);
    if (has_unknown_lengths(job)) checked->cost.weaken(Exactness::kAtMost);
    check_disks(job, *checked);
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
  // A condition on what an earlier job has yet to write is taken to keep everything.
  [[nodiscard]] bool has_unknown_lengths(const Job& job) const {
    const auto is_planned = [&](const ArraySpec& spec) {
      return std::ranges::any_of(spec.files, [&](const Name& file) {
        const fs::path path = true_path(file.value);
        const auto found = planned_.lower_bound({path, ""});
        return found != planned_.end() && found->first.first == path;
      });
    };
    const auto is_cut = [](const ArraySpec& spec) { return !spec.slice.empty() || !spec.sel.empty(); };
    return !planned_.empty() && std::ranges::any_of(job.arrays, is_cut) && std::ranges::any_of(job.arrays, is_planned);
  }

  // The run may be on other nodes, with other memory and other local disks. Those of `submit` share the working folder.
  void check_disks(const Job& job, CheckedJob& checked) {
    are_lengths_known_ = are_lengths_known_ && !bound_ && !has_unknown_lengths(job);
    std::optional<Shortage> shortage = checked.disk_needs.shortage(ledger_);
    if (shortage && arguments_.command == Command::kSubmit && !arguments_.is_machine_known) {
      checked.disk_needs.forget_scratch();
      const std::optional<Shortage> of_outputs = checked.disk_needs.shortage(ledger_);
      shortage->is_certain = false;
      if (of_outputs) shortage = of_outputs;
    }
    if (shortage) {
      const std::optional<Disk> here = disk_of(".");
      const bool is_same_disk = arguments_.command == Command::kSubmit
                                    ? here && here->id == shortage->disk
                                    : arguments_.arch.empty() && arguments_.ranks == 1;
      shortage->is_certain = shortage->is_certain && is_same_disk && are_lengths_known_;
      checked.warnings.push_back(shortage->refuse_or_warn());
      checked.may_not_fit = true;
    }
    checked.disk_needs.add_to(ledger_);
  }

  static void add_outputs(const CheckedJob& checked, PlannedOutputs& planned) {
    for (const OutputFile& file : checked.prepared.outputs) add_planned(file, planned);
  }

  [[nodiscard]] CheckedJob check_alone(const Job& job, const PlannedOutputs& planned, Index longest,
                                       Index small_combinations = 0) const {
    const PrepareOptions options{.target = target_,
                                 .tile = arguments_.options.tile,
                                 .planned = planned,
                                 .trial_order = TrialOrder::kLargest,
                                 .longest = longest};
    PreparedJob made = prepare(job, session_, options);
    DiskNeeds disk_needs(made, arguments_.options, session_.world());
    CheckedJob checked{std::move(made), JobCost(threads_for(arguments_, session_)), std::move(disk_needs)};
    const PreparedJob& prepared = checked.prepared;
    check_outputs(prepared);
    check_new_outputs(prepared);
    const auto plan_for = [&](const Machine& machine) {
      return rehearse(prepared, session_, machine, options,
                      [&](const auto&... segment) { check_segment(checked, segment...); });
    };
    const Machine machine = machine_for(arguments_, session_);
    TrialOutcome outcome;
    try {
      if (small_combinations > 0 && bytes_to_read(prepared.program) <= kLargeBytes) {
        outcome = plan_for(share_of_machine(machine, combinations_at_once(machine, small_combinations)));
        checked.is_side_by_side = true;
      }
    } catch (const Error& error) {
      // The run then gives it all ranks, and all of their memory.
      if (error.status() != Status::kBadInput) throw;
    }
    if (!checked.is_side_by_side) outcome = plan_for(machine);
    if (!prepared.program.is_outline) return checked;
    if (outcome.is_largest) {
      checked.notes.emplace_back(
          "What follows a found length is planned once that is known, and is shown for the largest");
    } else {
      checked.description.forget_trials();
      checked.cost.forget_trials();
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
      checked.disk_needs.count_scratch(program, plan);
    }
    if (arguments_.arch.empty()) {
      check_launches(plan, LoadedProgram(program, binaries, session_.device(), session_.kernel_cache()));
    } else if (!arguments_.is_arch_a_guess && !check_launches(plan, program, binaries, target_)) {
      checked.warnings.push_back(fmt::format(
          "a kernel is PTX, as given or because NVRTC does not know {}, so its limits are not checked", target_.arch));
    }
    std::ranges::move(warnings_of(program, plan), std::back_inserter(checked.warnings));
    checked.description.add(program, plan);
    checked.cost.add(program, plan);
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
  bool are_lengths_known_ = true;
  DiskLedger ledger_;
};

std::string describe_batch(const CheckedJob& first, Index combinations, int ranks) {
  const auto count = static_cast<double>(combinations);
  const Traffic& each = first.cost.traffic();
  const double rounds = first.is_side_by_side ? static_cast<double>(ceil_div(combinations, ranks)) : count;
  return fmt::format("  all {}, if they are like this one: {} read, {} written, roughly {}", combinations,
                     format_bytes(count * static_cast<double>(each.read)),
                     format_bytes(count * static_cast<double>(each.written)),
                     rough_time(rounds * first.cost.seconds()));
}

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
    Index small = 0;
    if (combinations.is_batch()) {
      const std::vector<std::size_t> sizes = combinations.survey(session.thread_pool());
      if (sizes[0] <= kLargeBytes)
        small = std::ranges::count_if(sizes, [](std::size_t bytes) { return bytes <= kLargeBytes; });
    }
    if (combinations.is_batch() && !arguments.json) {
      log.info(fmt::format("{}: {}; this is the first, {}", loaded.file.path(),
                           counted(combinations.count(), "combination"), combinations.describe(0)));
    }
    CheckedJob checked = chain.check(combinations.first(), small);
    const PreparedJob& prepared = checked.prepared;
    for (const std::string& warning : checked.warnings) log.warn(warning);
    list.push_back({{"name", prepared.job.name},
                    {"target", target_name},
                    {"ranks", arguments.ranks},
                    {"combinations", combinations.count()}});
    checked.cost.write_json(list.back());
    checked.description.move_json_to(list.back(), prepared.program);
    if (arguments.json) continue;
    log.info(fmt::format("{}: {} for {}, {}{}\n{}\n{}", prepared.job.path, checked.may_not_fit ? "planned" : "ok",
                         target_name, counted(arguments.ranks, "rank"),
                         checked.may_not_fit ? ", but it may not fit on its disk" : "",
                         checked.description.text(prepared.program), join(checked.cost.lines(), "\n")));
    if (combinations.count() > 1) log.info(describe_batch(checked, combinations.count(), arguments.ranks));
    if (elsewhere) {
      log.info(fmt::format("Planned for {}, and {} on the host for each rank", describe_usual_card(target),
                           format_bytes(machine_for(arguments, session).host_bytes)));
    }
    for (const std::string& note : checked.notes) log.info(note);
    for (const std::string& line : checked.implementations) log.detail(line);
    for (const std::string& kernel : checked.kernels) log.detail(kernel);
  }
  return dump_json(nlohmann::ordered_json{{"jobs", std::move(list)}}, 2);
}

}  // namespace ferry::detail
