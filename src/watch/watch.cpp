#include "watch/watch.hpp"

#include <thread>

#include "batch/side_files.hpp"
#include "core/checked.hpp"
#include "watch/record.hpp"
#include "watch/scans.hpp"

namespace ferry::detail {
namespace {

constexpr std::chrono::duration<double> kPollInterval(0.1);

/// What the first rank has all ranks do.
enum class Order { kWait, kTakeEdit, kRun, kEnd };

class Watcher {
 public:
  Watcher(const LoadedFile& loaded, const RunRequest& request, const WatchOptions& options, const Session& session,
          const Log& log)
      : world_(session.world()),
        options_(options),
        cancel_(request.cancel),
        job_(loaded, session, log, cancel_),
        record_(log, request.report, request.options.replace) {
    world_.agree([&] {
      const Job sample = sample_job(loaded);
      if (!options.marker.empty()) static_cast<void>(job_.expanded(options.marker, sample));
      if (!world_.is_first()) return;
      scans_.emplace(job_, request, options,
                     [this, name = sample.name](const Params& scan, const std::string& text, bool is_failure) {
                       is_failure ? record_.add(scan, {.name = name, .error = text}, 0) : record_.add_wait(scan, text);
                     });
      write_report(true);
    });
  }

  void serve() {
    while (true) {
      if (world_.min(cancel_.is_requested() ? 0 : 1) == 0)
        throw SharedError(
            {Status::kStopped, {}, cancel_.describe() + ". No work is lost; the same command goes on from here"});
      const Order order = world_.value_on_first([&] { return next_order(); });
      if (order == Order::kEnd) return;
      if (order == Order::kWait) std::this_thread::sleep_for(kPollInterval);
      if (order == Order::kRun) run_scan();
      if (order == Order::kTakeEdit && job_.take_edit()) {
        world_.agree([&] {
          if (scans_) checked(scans_).reconsider();
        });
      }
    }
  }

  void write_report(bool is_urgent) {
    if (scans_) record_.write(checked(scans_).waiting(), checked(scans_).skipped(), is_urgent);
  }

 private:
  Order next_order() {
    const WatchedJob::Edit edit = job_.poll();
    if (edit != WatchedJob::Edit::kNone) return edit == WatchedJob::Edit::kSaved ? Order::kTakeEdit : Order::kWait;
    const bool is_due = !next_ || since_poll_.seconds() > kPollInterval.count();
    if (is_due) poll();
    next_ = checked(scans_).take();
    if (!next_ && !is_due) {
      poll();
      next_ = checked(scans_).take();
    }
    if (next_ && job_.poll() != WatchedJob::Edit::kNone) {  // The edit may be older than the scan.
      checked(scans_).put_back();
      next_.reset();
      return Order::kWait;
    }
    write_report(!next_);
    if (next_) return Order::kRun;
    return options_.idle_seconds && checked(scans_).idle_seconds() > *options_.idle_seconds ? Order::kEnd
                                                                                            : Order::kWait;
  }

  void poll() {
    checked(scans_).poll();
    since_poll_.lap();
  }

  void run_scan() {
    const std::string text = world_.on_first([&] {
      std::string entries;
      for (const auto& [name, value] : *next_) entries += name + "=" + value + '\0';
      return entries;
    });
    const Params scan = variables_in(text);
    JobReport report;
    try {
      job_.run(scan, report);
    } catch (const SharedError&) {
      if (scans_) record_.add(scan, report, 0);
      throw;
    }
    if (!scans_) return;
    if (const auto [seconds, is_news] = checked(scans_).finish(report.error); is_news)
      record_.add(scan, report, seconds);
  }

  const World& world_;
  const WatchOptions& options_;
  CancelToken cancel_;
  WatchedJob job_;
  ServiceRecord record_;
  std::optional<Scans> scans_;
  std::optional<Params> next_;
  Stopwatch since_poll_;
};

}  // namespace

void watch(RunRequest request, const WatchOptions& options, const World& world, const Log& log) {
  // A service that is started again repeats nothing.
  if (request.options.replace == Replace::kAlways) request.options.replace = Replace::kUnlessUpToDate;
  const std::vector<LoadedFile> files = load_job_files(request, world);
  const Equipment equipment(world, request.options);
  Session(world, request.options, log, equipment).warn_if_pinned();
  const Log for_jobs(log.shows(Verbosity::kVerbose) ? Verbosity::kVerbose : Verbosity::kSilent);
  const Session session(world, request.options, for_jobs, equipment);
  world.agree([&] {
    if (world.is_first()) check_side_files(request, files);
  });
  std::optional<trace::Recording> recording;
  if (!request.trace.empty()) recording.emplace();
  Watcher service(files.front(), request, options, session, log);
  log.info(
      fmt::format("ferry: watching for the scans of {} on {}", sample_job(files.front()).name, session.describe()));
  const auto write_side_files = [&] {
    service.write_report(true);
    if (recording) write_trace(*recording, request, session);
  };
  try {
    service.serve();
  } catch (const SharedError&) {
    write_side_files();
    throw;
  }
  write_side_files();
}

}  // namespace ferry::detail
