#include "cli/commands.hpp"
#include "session/session.hpp"
#include "slurm/script.hpp"
#include "system/process.hpp"

namespace ferry::detail {
namespace {

bool asks_for_gpus(const Resources& resources) {
  const auto is_gpu = [](const Name& option) {
    return option.value.starts_with("--gpus") || option.value.starts_with("--gres=gpu");
  };
  return resources.values.contains("gpus_per_node") ||
         std::any_of(resources.sbatch.begin(), resources.sbatch.end(), is_gpu);
}

// The login node's memory and cores say nothing about the compute nodes'.
void check_here(Arguments arguments, const Resources& resources, const Log& log) {
  const bool on_gpus = arguments.options.device == DeviceChoice::kCuda ||
                       (arguments.options.device == DeviceChoice::kAuto && asks_for_gpus(resources));
  arguments.is_arch_a_guess = on_gpus && arguments.arch.empty();
  if (arguments.is_arch_a_guess) arguments.arch = "sm_80";
  if (!on_gpus) arguments.options.device = DeviceChoice::kCpu;
  arguments.has_any_memory = !arguments.options.memory;
  const auto is_one = [&](const char* key) {
    return !resources.values.contains(key) || resources.values.at(key).value == "1";
  };
  arguments.is_machine_known = !arguments.has_any_memory && !arguments.is_arch_a_guess && resources.sbatch.empty() &&
                               is_one("nodes") && is_one("ranks_per_node") && is_one("gpus_per_node");
  check_jobs(arguments,
             Log(log.shows(Verbosity::kVerbose) && !arguments.dry_run ? Verbosity::kNormal : Verbosity::kQuiet));
  // Scripts read the job's number, or the batch script, from the standard output.
  if (on_gpus && log.shows(Verbosity::kNormal))
    Log(Verbosity::kNormal, stderr).info("ferry: checked for " + describe_usual_card(Target{arguments.arch}));
}

}  // namespace

Status submit_command(const Arguments& arguments, const Log& log) {
  const std::vector<LoadedFile> files = load_job_files(arguments, World());
  const Job first = sample_job(files[0]);
  const Replace replace = arguments.options.replace;
  Submission submission{first.name,
                        first.resources,
                        own_command().empty() ? Strings{fs::read_symlink("/proc/self/exe")} : own_command(),
                        fs::current_path(),
                        arguments.for_run,
                        arguments.report,
                        replace == Replace::kAlways || replace == Replace::kUnlessUpToDate,
                        replace == Replace::kIfChanged || replace == Replace::kUnlessUpToDate,
                        arguments.array_tasks,
                        find_mpi_plugin(),
                        arguments.watches};
  if (arguments.array_tasks > 0 && (files.size() > 1 || files[0].file.foreach (files[0].overrides).empty())) {
    refuse({}, "--array shares out the combinations of one job file with 'foreach'");
  }
  if (arguments.array_tasks > 0 && !arguments.trace.empty())
    refuse({}, "the tasks of --array cannot share one --trace");
  const std::string script = batch_script(submission);
  if (arguments.watches && files[0].file.foreach (files[0].overrides).empty())
    refuse({first.path}, "a job to be watched needs 'foreach', with a pattern such as data/*.h5");
  if (!arguments.watches) check_here(arguments, first.resources, log);  // A service may have no scan yet, or a bad one.
  if (!arguments.dry_run) return static_cast<Status>(submit(script, arguments.wait));
  fmt::print("{}", script);
  return Status::kDone;
}

}  // namespace ferry::detail
