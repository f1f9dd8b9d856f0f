#include "slurm/script.hpp"

#include <algorithm>
#include <array>

#include "system/process.hpp"

namespace ferry::detail {
namespace {

bool is_plain(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](char c) {
    return is_identifier(std::string{'_', c}) || std::string_view("-+=:,./@%").find(c) != std::string_view::npos;
  });
}

std::string for_shell(const std::string& text) {
  if (is_plain(text)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string{c};
  return quoted + "'";
}

// sbatch reads its own lines. It knows quotes and backslashes, and expands nothing.
std::string for_sbatch(const std::string& text) {
  if (is_plain(text)) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + "\"";
}

// Slurm's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S.
Index seconds_of(const Name& time) {
  const bool has_days = time.value.find('-') != std::string::npos;
  const Strings parts = split(time.value, "-:");
  if (parts.empty() || parts.size() > (has_days ? 4U : 3U) || time.value.size() > 15 ||
      time.value.find_first_not_of("0123456789-:") != std::string::npos) {
    refuse(time.place, "'time' takes a form such as 30 (minutes), 01:30:00 or 2-12, not '{}'", time.value);
  }
  constexpr std::array kUnits{86400, 3600, 60, 1};
  Index seconds = 0;
  for (std::size_t i = 0; i < parts.size(); ++i)
    seconds += std::stoll(parts[i]) * kUnits.at(i + (has_days ? 0 : parts.size() == 3 ? 1 : 2));
  return seconds;
}

Strings directives(const Submission& submission) {
  const auto& values = submission.resources.values;
  const auto value_or = [&](const char* key, const std::string& otherwise) {
    return values.contains(key) ? values.at(key).value : otherwise;
  };
  std::string name = submission.name;
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !is_identifier(std::string{'_', c}) && c != '-'; }, '_');
  const std::string ranks = value_or("ranks_per_node", value_or("gpus_per_node", "1"));
  // Without --ntasks-per-node, Slurm may put more tasks on a node than it has GPUs.
  Strings lines{"--job-name=" + name, "--nodes=" + value_or("nodes", "1"), "--ntasks-per-node=" + ranks};
  if (values.contains("cpus_per_gpu")) {
    const Index cpus =
        std::stoll(values.at("cpus_per_gpu").value) * std::stoll(value_or("gpus_per_node", ranks)) / std::stoll(ranks);
    lines.push_back(fmt::format("--cpus-per-task={}", std::max<Index>(1, cpus)));
  }
  for (const auto& [key, option] : {std::pair{"gpus_per_node", "gpus-per-node"},
                                    {"memory", "mem"},
                                    {"time", "time"},
                                    {"partition", "partition"},
                                    {"account", "account"},
                                    {"qos", "qos"},
                                    {"constraint", "constraint"}}) {
    if (!values.contains(key)) continue;
    std::string value = values.at(key).value;
    if (option == std::string_view("mem") && value.ends_with("iB")) value.resize(value.size() - 2);
    lines.push_back(fmt::format("--{}={}", option, for_sbatch(value)));
  }
  // Slurm may send the signal up to a minute earlier than it is asked to.
  const Index warning = values.contains("time") ? std::clamp<Index>(seconds_of(values.at("time")) / 10, 10, 300) : 120;
  lines.insert(lines.end(), {fmt::format("--signal=USR1@{}", warning), "--requeue", "--open-mode=append"});
  if (submission.array_tasks > 0) lines.push_back(fmt::format("--array=0-{}", submission.array_tasks - 1));
  for (const Name& option : submission.resources.sbatch) {
    const std::size_t end = std::min(option.value.find_first_of("= "), option.value.size());
    lines.push_back(for_sbatch(option.value.substr(0, end)) +
                    (end < option.value.size() ? option.value[end] + for_sbatch(option.value.substr(end + 1)) : ""));
  }
  return lines;
}

}  // namespace

std::string batch_script(const Submission& submission) {
  const bool is_array = submission.array_tasks > 0;
  std::string text = "#!/bin/bash" + std::string(submission.resources.modules.empty() ? "" : " -l") + "\n";
  for (const std::string& line : directives(submission)) text += "#SBATCH " + line + "\n";
  text += "\n";
  for (const Name& module : submission.resources.modules)
    text += fmt::format("module load {} || exit 1\n", for_shell(module.value));
  text += fmt::format("cd {} || exit 1\n", for_shell(submission.folder));
  text += is_array ? "job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID\n" : "job=$SLURM_JOB_ID\n";
  text += submission.report.empty()
              ? "report=slurm-$job.json\n"
              : fmt::format("report={}{}\n", for_shell(submission.report), is_array ? ".$SLURM_ARRAY_TASK_ID" : "");
  std::string flags = "--report \"$report\"";
  if (submission.overwrite) flags += " --overwrite";
  if (submission.overwrite && !submission.update) {
    text +=
        "# A later round must not replace what an earlier one has finished.\n"
        "if ((${SLURM_RESTART_COUNT:-0} == 0)); then later=(); else later=(--update); fi\n";
    flags += " \"${later[@]}\"";
  }
  if (submission.update) flags += " --update";
  if (is_array) flags += fmt::format(" --part \"$SLURM_ARRAY_TASK_ID/{}\"", submission.array_tasks);
  Strings words;
  for (const std::string& argument : submission.arguments) words.push_back(for_shell(argument));
  Strings command;
  for (const std::string& word : submission.command) command.push_back(for_shell(word));
  constexpr std::string_view kUnlessStuck = R"(if ! grep -q '^  "progressed": true' "$report"; then
  echo "ferry: this round got nothing done, so the job is not requeued; give it more time" >&2
  exit 75
fi
)";
  return text + fmt::format(R"(
srun --mpi={} ${{SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"}} --kill-on-bad-exit=0 --wait=30 \
  {} {} {} \
  {}
status=$?

# Status 75: ferry has stopped before the time limit, and saved its work.
if ((status != 75)); then exit $status; fi
{}# Requeuing ends this script. The job then waits two minutes, unless it has a start time that is still to come.
trap '' TERM
scontrol requeue "$job" && scontrol update jobid="$job" StartTime=now+5seconds
exit 75
)",
                            submission.mpi, join(command, " "), submission.watches ? "watch" : "run", flags,
                            join(words, " "), submission.watches ? "" : kUnlessStuck);
}

std::string find_mpi_plugin() {
  if (!find_program("srun")) return "pmix";
  const std::string plugins = run_process({"srun", "--mpi=list"}).output;
  return plugins.find("pmix") == std::string::npos && plugins.find("pmi2") != std::string::npos ? "pmi2" : "pmix";
}

int submit(const std::string& script, bool wait) {
  if (!find_program("sbatch"))
    refuse({}, "'sbatch' was not found; submit from a login node, or print the script with --dry-run");
  const TemporaryFolder folder(fs::temp_directory_path() / "ferry-submit-");
  write_file(folder.path() / "job.sh", script);
  Strings command{"sbatch", "--parsable", folder.path() / "job.sh"};
  if (wait) command.insert(command.begin() + 1, "--wait");
  const ProcessResult result = run_process(command, false);
  std::string id;
  for (const std::string& line : split(result.output, "\n")) {
    if (const std::string first = line.substr(0, line.find(';'));
        first.find_first_not_of("0123456789") == std::string::npos) {
      id = first;
    } else {
      fmt::print(stderr, "{}\n", line);
    }
  }
  if (id.empty()) refuse({}, "Slurm did not accept the job; check its 'resources'");
  fmt::print("{}\n", id);
  return result.status;
}

}  // namespace ferry::detail
