#include <malloc.h>

#include <csignal>
#include <cstdio>

#include <sys/resource.h>
#include "cli/commands.hpp"
#include "input/starter.hpp"
#include "system/address_space.hpp"
#include "system/cancel_token.hpp"
#include "tune/runner.hpp"
#include "watch/watch.hpp"

namespace ferry::detail {
namespace {

Status dispatch(int argc, const char* const* argv, const World& world) {
  Arguments arguments;
  world.agree([&] { arguments = parse_arguments(argc, argv); });
  if (!arguments.text.empty()) {
    if (world.is_first()) fmt::print("{}", arguments.text);
    return Status::kDone;
  }
  const Log log(world.is_first() ? arguments.verbosity : Verbosity::kSilent);
  if (arguments.command == Command::kRun || arguments.command == Command::kWatch) {
    arguments.cancel = CancelToken::of_signals();
    if (arguments.command == Command::kRun) run_files(arguments, world, log);
    if (arguments.command == Command::kWatch) watch(arguments, arguments.watch, world, log);
    return Status::kDone;
  }
  if (arguments.command == Command::kTune) return tune_command(arguments, world, log);
  if (arguments.command == Command::kDevices) return devices_command(arguments, world);

  Status status = Status::kDone;  // The other commands need one process.
  world.agree([&] {
    if (!world.is_first()) return;
    if (arguments.command == Command::kInit) fmt::print("{}", starter_job(arguments.data_file));
    if (arguments.command == Command::kShow) fmt::print("{}", blame({}, [&] { return show(arguments.show); }));
    if (arguments.command == Command::kCheck) {
      const std::string json = check_jobs(arguments, log);
      if (arguments.json) fmt::print("{}\n", json);
    }
    if (arguments.command == Command::kSubmit) status = submit_command(arguments, log);
    if (arguments.command == Command::kVerify) status = verify_command(arguments, log);
  });
  return status;
}

Status print(const Error& error) {
  std::fflush(stdout);
  std::fputs((error.str() + "\n").c_str(), stderr);
  return error.status();
}

// For an error that comes before the ranks have met.
bool is_first_task() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const auto number = environment(name)) return *number == "0";
  }
  return true;
}

Status report_early_error() {
  const Error error = current_error();
  return is_first_task() ? print(error) : error.status();
}

// Errors are printed before MPI ends, because after that the launcher kills the ranks that are still there.
Status start(int argc, const char* const* argv, const MpiSession& mpi) try {
  const World world(mpi);
  try {
    return dispatch(argc, argv, world);
  } catch (const SharedError& error) {
    return world.is_first() ? print(error) : error.status();
  } catch (...) {
    const Status status = print(current_error());
    world.abort(status);  // The others may be waiting for this rank.
    return status;
  }
} catch (...) {
  return report_early_error();
}

}  // namespace

int run_command(int argc, const char* const* argv) {
  // libhdf5 takes half a megabyte for each open file, and a codec as much for each chunk. Giving that back to the
  // system every time costs more than a small job.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  economise_on_address_space();
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    setrlimit(RLIMIT_NOFILE, &files);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes is then an error with a message.
  if (argc > 1 && (std::string_view(argv[1]) == "run" || std::string_view(argv[1]) == "watch"))
    CancelToken::of_signals();  // Before MPI starts, which takes a while.
  if (argc == 2 && argv[1] == tune::kRunnerFlag) return tune::serve_variants();
  try {
    const MpiSession mpi;
    return static_cast<int>(start(argc, argv, mpi));
  } catch (...) {
    return static_cast<int>(report_early_error());
  }
}

}  // namespace ferry::detail
