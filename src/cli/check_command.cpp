
#include "cli/commands.hpp"
#include "core/json.hpp"
#include "pipeline/launch_check.hpp"
#include "plan/describe.hpp"
#include "run/check_outputs.hpp"
#include "run/output_files.hpp"
#include "session/session.hpp"

namespace ferry::detail {
namespace {

// A GPU that is elsewhere is taken to have as much memory as a rank has here.
Machine machine_for(const Arguments& arguments, const Session& session) {
  Machine machine = session.machine();
  machine.ranks = arguments.ranks;
  if (arguments.has_any_memory) machine.host_bytes = std::size_t{1} << 42U;
  if (arguments.arch.empty()) return machine;
  machine.nominal = session.nominal(Target{arguments.arch});
  machine.is_gpu = true;
  machine.device_bytes = machine.host_bytes;
  machine.workers = workers_for(arguments.options, session.resources().front().threads, true);
  return machine;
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

  PlannedOutputs planned;
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const LoadedFile& loaded : files) {
    const Combinations combinations(loaded.file, loaded.overrides, alone);
    if (combinations.is_batch()) static_cast<void>(combinations.survey(session.thread_pool()));
    if (combinations.is_batch() && !arguments.json) {
      log.info(fmt::format("{}: {}; this is the first, {}", loaded.file.path(),
                           counted(combinations.count(), "combination"), combinations.describe(0)));
    }
    const PreparedJob prepared =
        prepare(combinations.job(0), session, {.target = target, .tile = options.tile, .planned = planned});
    check_outputs(prepared);
    check_new_outputs(prepared);
    for (const std::string& warning : prepared.warnings) log.warn(warning);
    const Plan plan = make_plan(prepared.program, machine_for(arguments, session));
    if (!elsewhere) check_launches(plan, prepared.load(session));
    if (elsewhere && !arguments.is_arch_a_guess && !check_launches(plan, prepared.program, prepared.binaries, target)) {
      log.warn(fmt::format("a kernel is PTX, as given or because NVRTC does not know {}, so its limits are not checked",
                           target.arch));
    }
    for (const std::string& warning : warnings_of(prepared.program, plan)) log.warn(warning);
    for (const OutputFile& file : prepared.outputs) add_planned(file, planned);
    list.push_back({{"name", prepared.job.name},
                    {"target", target_name},
                    {"ranks", arguments.ranks},
                    {"combinations", combinations.count()}});
    list.back().update(plan_to_json(prepared.program, plan));
    if (!arguments.json) {
      log.info(fmt::format("{}: ok for {}, {}\n{}", prepared.job.path, target_name, counted(arguments.ranks, "rank"),
                           describe_plan(prepared.program, plan)));
      for (const Dim& dim : prepared.program.dims) {
        if (dim.making == Dim::Making::kSupposed)
          log.info(fmt::format("'{}' gets its length while the job runs; this plan supposes {}", dim.name, dim.size));
      }
      for (const Step& step : prepared.program.steps) {
        if (step.spec() != nullptr && !step.spec()->chosen.empty())
          log.info(fmt::format("{} has {}", step.label, step.spec()->chosen));
        if (const auto* kernel = step.as<GeneratedKernel>())
          log.detail(fmt::format("\n// {}\n{}", step.label, kernel->code));
      }
    }
  }
  return dump_json(nlohmann::ordered_json{{"jobs", list}}, 2);
}

}  // namespace ferry::detail
