#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include "compile/nvrtc.hpp"
#include "ferry/version.hpp"
#include "search/search.hpp"

namespace ferry::detail {
namespace {

/// The values that are parsed further once CLI11 is done.
struct Raw {
  Strings sets;
  Strings tiles;
  std::string device = "auto";
  std::string decode = "host";
  std::string memory;
  std::string scratch;
  int streams = 0;
  int threads = 0;
  std::string part;
  bool overwrite = false;
  bool update = false;
  bool quiet = false;
  bool verbose = false;
};

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view flag,
                                                     std::string_view example) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0) refuse({}, "{} takes the form {}, not '{}'", flag, example, text);
  return {std::string(trim(text.substr(0, equals))), text.substr(equals + 1)};
}

// `2GiB`, `512M` and `1.5G` count in powers of 1024, as Slurm does; `2GB` in powers of 1000.
std::size_t parse_memory(const std::string& text) {
  const std::size_t end = text.find_last_of("0123456789.") + 1;
  const std::string unit = lower_case(trim(text.substr(end)));
  const auto number = parse_number(text.substr(0, end));
  const std::size_t power = unit.empty() || unit == "b" ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
  const std::string rest = unit.empty() ? "" : unit.substr(1);
  const bool known = unit.empty() || unit == "b" || (power > 0 && (rest.empty() || rest == "b" || rest == "ib"));
  const double bytes = number && known ? to_double(*number) * std::pow(rest == "b" ? 1000 : 1024, power) : 0;
  if (bytes < 1 || bytes > 0x1p60) refuse({}, "--memory takes a size such as 512MiB or 2GiB, not '{}'", text);
  return static_cast<std::size_t>(bytes);
}

void finish(const Raw& raw, Arguments& arguments) {
  Options& options = arguments.options;
  for (const std::string& text : raw.sets) {
    const auto [name, value] = split_assignment(text, "--set", "NAME=VALUE");
    arguments.overrides[name] = value;
  }
  for (const std::string& text : split(join(raw.tiles, ","), ",")) {
    const auto [name, value] = split_assignment(text, "--tile", "n=64,h=512");
    options.tile.emplace_back(Name{name, {"--tile"}}, parse_expr(value, {"--tile"}));
  }
  options.device = raw.device == "cpu"    ? DeviceChoice::kCpu
                   : raw.device == "cuda" ? DeviceChoice::kCuda
                                          : DeviceChoice::kAuto;
  options.decodes_on_device = raw.decode == "device";
  if (!raw.memory.empty()) options.memory = parse_memory(raw.memory);
  arguments.show.memory = options.memory.value_or(arguments.show.memory);
  arguments.show.threads = static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
  if (!raw.scratch.empty()) options.scratch = raw.scratch;
  options.replace = replace_for(raw.overwrite, raw.update);
  if (raw.streams > 0) options.streams = raw.streams;
  if (raw.threads > 0) options.threads = raw.threads;
  arguments.verbosity = raw.quiet     ? Verbosity::kQuiet
                        : raw.verbose ? Verbosity::kVerbose
                                      : verbosity_from_environment().value_or(Verbosity::kNormal);
  const std::string& arch = arguments.arch = lower_case(arguments.arch);
  if (!arch.empty() && (!arch.starts_with("sm_") || !is_identifier(arch)))
    refuse({}, "--arch takes a GPU architecture such as sm_90, not '{}'", arch);
}

void add_machine_options(CLI::App& command, Raw& raw) {
  command.add_option("--device", raw.device, "Where kernels run; auto takes CUDA if every rank has a GPU")
      ->transform(CLI::IsMember({"auto", "cuda", "cpu"}, CLI::ignore_case));
  command.add_option("--threads", raw.threads, "Threads for each rank (default: its share of the cores)")
      ->check(CLI::Range(1, 4096))
      ->option_text("N");
}

void add_job_options(CLI::App& command, Raw& raw, Arguments& arguments) {
  command.add_option("jobs", arguments.jobs, "Job files")->required()->option_text("JOB");
  command.add_option("--set", raw.sets, "Give a param a value; may be repeated")
      ->allow_extra_args(false)
      ->option_text("NAME=VALUE");
  add_machine_options(command, raw);
  command.add_option("--memory", raw.memory, "Buffer memory for each rank, such as 2GiB (default: half of its share)")
      ->option_text("SIZE");
  auto* quiet = command.add_flag("-q,--quiet", raw.quiet, "Print only warnings and errors");
  command.add_flag("-v,--verbose", raw.verbose, "Print more")->excludes(quiet);
}

void add_tile_option(CLI::App& command, Raw& raw) {
  command.add_option("--tile", raw.tiles, "Tile lengths, in place of ferry's choice")
      ->allow_extra_args(false)
      ->option_text("DIM=N,...");
}

// CLI11's own checks let NaN through, and print the largest double.
CLI::Validator finite_number(bool may_be_zero) {
  const auto check = [=](const std::string& text) {
    double value = 0;
    const bool is_right =
        CLI::detail::lexical_cast(text, value) && std::isfinite(value) && (value > 0 || (may_be_zero && value == 0));
    return is_right ? "" : fmt::format("'{}' is not a number {}", text, may_be_zero ? "of 0 or more" : "above 0");
  };
  return {check, ""};
}

void add_tune_options(CLI::App& command, tune::TuneOptions& options) {
  command.add_option("--strategy", options.strategy, "How to search; one of " + join(tune::strategy_names()))
      ->transform(CLI::IsMember(tune::strategy_names(), CLI::ignore_case))
      ->option_text("NAME");
  command.add_option("--budget", options.budget, "Variants for each step (default: 256)")
      ->check(CLI::Range(1LL, 1LL << 40U))
      ->option_text("N");
  command.add_option("--time-limit", options.time_limit, "For each step's search")
      ->check(finite_number(false))
      ->option_text("SECONDS");
  command.add_option("--timeout", options.timeout, "After which a variant counts as hung")
      ->check(finite_number(false))
      ->option_text("SECONDS");
  command.add_option("--repeats", options.repeats, "Timed runs of each variant (default: 7)")
      ->check(CLI::Range(1, 10000))
      ->option_text("N");
  command.add_option("--seed", options.seed, "For the strategy's random choices")->option_text("N");
  command.add_option("--tolerance", options.tolerance, "How far a right result may be from the default's, relatively")
      ->check(finite_number(true))
      ->option_text("X");
  command.add_option("--objective", options.objective, "What to make least")
      ->transform(CLI::IsMember({"time", "energy"}, CLI::ignore_case));
  command.add_option("--output", options.output, "The results (default: the step's 'tuned', or JOB-tuned.json)")
      ->option_text("FILE.json");
}

void add_plan_options(CLI::App& command, Raw& raw) {
  add_tile_option(command, raw);
  command.add_option("--streams", raw.streams, "Tiles under way on each rank")
      ->check(CLI::Range(1, 256))
      ->option_text("N");
  command.add_option("--decode", raw.decode, "Where a GPU's LZ4 and bitshuffle-LZ4 chunks are decoded (default: host)")
      ->transform(CLI::IsMember({"host", "device"}, CLI::ignore_case));
  command
      .add_option("--scratch", raw.scratch,
                  "A folder that all ranks share, for arrays between passes (default: beside the output)")
      ->option_text("DIR");
}

void add_run_options(CLI::App& command, Raw& raw, Arguments& arguments) {
  command.add_flag("--overwrite", raw.overwrite, "Replace existing outputs");
  command.add_flag("--update", raw.update, "Replace only outputs that are not this job's result");
  command.add_option("--report", arguments.report, "Write tiles and times for each rank as JSON")
      ->option_text("FILE.json");
  command.add_option("--trace", arguments.trace, "Write what each thread and stream did, for Perfetto")
      ->option_text("FILE.json");
}

std::vector<CLI::Option*> add_watch_options(CLI::App& command, WatchOptions& options) {
  return {
      command
          .add_option("--settle", options.settle_seconds, "How long a scan's files must stay unchanged (default: 5)")
          ->check(finite_number(true))
          ->option_text("SECONDS"),
      command.add_option("--ready", options.marker, "Wait for a marker file instead, such as '${scan}.done'")
          ->option_text("FILE"),
      command.add_option("--idle", options.idle_seconds, "End when nothing has arrived for so long")
          ->check(finite_number(true))
          ->option_text("SECONDS")};
}

void add_part_option(CLI::App& command, Raw& raw) {
  command.add_option("--part", raw.part, "Of a foreach, take only share I of N, from 0")->option_text("I/N");
}

void add_show_options(CLI::App& command, Raw& raw, ShowRequest& request) {
  command.add_option("file", request.file, "HDF5, netCDF, Zarr or TIFF")->required()->option_text("FILE");
  command.add_option("dataset", request.dataset, "The one to print or draw")->option_text("DATASET");
  command.add_option("--at", request.at, "Indices along some dims, by their names or numbers")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->option_text("DIM=N,...");
  command.add_option("--output", request.picture, "Draw a plane, or plot a line")->option_text("FILE.png");
  command.add_flag("--overwrite", request.overwrite, "Replace a file that is not an earlier picture");
  command.add_option("--memory", raw.memory, "Buffer memory (default: 256MiB)")->option_text("SIZE");
}

// Each option and its value stay two words, so that no value can be taken for anything else.
Strings words_for_run(const CLI::App& submit, const Strings& jobs) {
  Strings words;
  for (const char* name : {"--set", "--device", "--threads", "--memory", "--tile", "--streams", "--decode", "--scratch",
                           "--trace", "--settle", "--ready", "--idle"}) {
    for (const std::string& value : submit.get_option(name)->results()) words.insert(words.end(), {name, value});
  }
  for (const char* name : {"--quiet", "--verbose"}) {
    if (submit.count(name) > 0) words.emplace_back(name);
  }
  for (const std::string& job : jobs) words.push_back(job.starts_with('-') ? "./" + job : job);
  return words;
}

BatchPart parse_part(const std::string& text) {
  Shape numbers;
  for (const std::string& word : split(text, "/"))
    numbers.push_back(word.size() < 9 && word.find_first_not_of("0123456789") == std::string::npos ? std::stoll(word)
                                                                                                   : -1);
  if (numbers.size() != 2 || numbers[0] < 0 || numbers[0] >= numbers[1])
    refuse({}, "--part takes I/N, with I from 0 to N - 1, not '{}'", text);
  return {numbers[0], numbers[1]};
}

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  Raw raw;
  CLI::App app("Streams HDF5 arrays of any size through GPU kernels, on any number of MPI ranks.", "ferry");
  app.set_version_flag("--version", fmt::format("ferry {} ({})", kVersion,
                                                built_with_cuda() ? "devices: cuda, cpu"
                                                                  : "devices: cpu; built without the CUDA Toolkit"));
  app.footer(
      "Exit status: 0 done, 1 failed while running, 2 the command line, job, kernel or input is wrong,\n75 stopped by "
      "a signal and resumable.");
  app.require_subcommand(0, 1);
  Strings names;
  const auto add_command = [&](Command command, const std::string& name, const std::string& about) -> CLI::App& {
    names.push_back(name);
    return *app.add_subcommand(name, about)->callback([&arguments, command] { arguments.command = command; });
  };

  CLI::App& run = add_command(Command::kRun, "run", "Run jobs in order, alone or under mpirun or srun");
  add_job_options(run, raw, arguments);
  add_plan_options(run, raw);
  add_run_options(run, raw, arguments);
  add_part_option(run, raw);

  CLI::App& watch =
      add_command(Command::kWatch, "watch", "Stay up, and run a job's foreach as its files become complete");
  add_job_options(watch, raw, arguments);
  add_plan_options(watch, raw);
  add_run_options(watch, raw, arguments);
  add_part_option(watch, raw);
  add_watch_options(watch, arguments.watch);

  CLI::App& submit =
      add_command(Command::kSubmit, "submit", "Check jobs, and submit them to Slurm with their resources");
  add_job_options(submit, raw, arguments);
  add_plan_options(submit, raw);
  add_run_options(submit, raw, arguments);
  submit.add_option("--arch", arguments.arch, "The GPU to check the kernels for (default: sm_80)")
      ->option_text("sm_90");
  submit.add_option("--array", arguments.array_tasks, "Share a foreach among the tasks of a job array")
      ->check(CLI::Range(1, 1 << 20))
      ->option_text("TASKS");
  auto* watches =
      submit.add_flag("--watch", arguments.watches, "Submit 'ferry watch', and requeue it at each time limit");
  for (CLI::Option* option : add_watch_options(submit, arguments.watch)) option->needs(watches);
  auto* dry_run = submit.add_flag("--dry-run", arguments.dry_run, "Print the batch script, and submit nothing");
  submit.add_flag("--wait", arguments.wait, "Wait for the job, and end with its status")->excludes(dry_run);

  CLI::App& check = add_command(Command::kCheck, "check", "Validate jobs, compile their kernels and print their plans");
  add_job_options(check, raw, arguments);
  add_plan_options(check, raw);
  check.add_option("--arch", arguments.arch, "Compile and plan for a GPU that is elsewhere")->option_text("sm_90");
  check.add_option("--ranks", arguments.ranks, "Plan for this many ranks")
      ->check(CLI::Range(1, 1 << 20))
      ->option_text("N");
  check.add_flag("--json", arguments.json, "Print JSON");

  add_job_options(
      add_command(Command::kVerify, "verify", "Test each step's split, halo, reduce and writes on a sample"), raw,
      arguments);

  CLI::App& tune = add_command(Command::kTune, "tune", "Find the fastest right variant of each step that has 'tune'");
  add_job_options(tune, raw, arguments);
  add_tile_option(tune, raw);
  add_tune_options(tune, arguments.tune);
  tune.add_flag("--json", arguments.json, "Print the best variants as JSON, and the rest to standard error");

  CLI::App& devices = add_command(Command::kDevices, "devices", "Show which rank gets which device and cores");
  add_machine_options(devices, raw);
  auto* json = devices.add_flag("--json", arguments.json, "Print JSON");
  devices.add_flag("--libraries", arguments.libraries, "Show where the driver, NVRTC, cuBLAS and cuFFT are instead")
      ->excludes(json);

  add_command(Command::kInit, "init", "Print a starter job for a file's datasets")
      .add_option("file", arguments.data_file, "HDF5, netCDF, Zarr or TIFF")
      ->required()
      ->option_text("FILE");
  add_show_options(add_command(Command::kShow, "show", "List a file's datasets, or print or draw one"), raw,
                   arguments.show);

  if (argc > 1 && argv[1][0] != '-' && std::count(names.begin(), names.end(), argv[1]) == 0) {
    const std::string hint = suggest(argv[1], names);
    refuse({}, "unknown command '{}'{}", argv[1], hint.empty() ? "; the commands are " + join(names) : hint);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    std::ostringstream text;
    app.exit(done, text);
    arguments.text = text.str();
    return arguments;
  } catch (const CLI::ParseError& error) {
    refuse({}, "{}; see 'ferry {}--help'", error.what(),
           argc > 1 && argv[1][0] != '-' ? argv[1] + std::string(" ") : "");
  }
  if (app.get_subcommands().empty()) refuse({}, "a command is needed\n{}", app.help());
  finish(raw, arguments);
  if ((watch.parsed() || arguments.watches) && arguments.jobs.size() > 1)
    refuse({}, "ferry watches one job; start a service for each");
  if (!raw.part.empty()) arguments.part = parse_part(raw.part);
  if (submit.parsed()) arguments.for_run = words_for_run(submit, arguments.jobs);
  return arguments;
}

}  // namespace ferry::detail
