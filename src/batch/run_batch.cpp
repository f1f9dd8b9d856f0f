#include "batch/run_batch.hpp"

#include <mutex>

#include "batch/warnings.hpp"
#include "cluster/tile_scheduler.hpp"
#include "run/run_job.hpp"
#include "system/cancel_token.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {
namespace {

using Outcome = JobReport::Outcome;

constexpr std::size_t kFailuresShown = 20;

class BatchRun {
 public:
  BatchRun(const Combinations& combinations, const Session& session, const CancelToken& cancel, bool in_detail)
      : combinations_(combinations),
        session_(session),
        world_(session.world()),
        cancel_(cancel),
        in_detail_(in_detail),
        warnings_(session.log()) {}

  void run(BatchPart part) {
    const std::string is_large = world_.on_first([&] {
      std::string flags;
      for (const std::size_t bytes : combinations_.survey(session_.thread_pool(), cancel_))
        flags += bytes > kLargeBytes ? '1' : '0';
      return flags;
    });
    std::vector<Index> small;
    std::vector<Index> large;
    for (Index number = part.index; number < combinations_.count(); number += part.count) {
      (is_large[static_cast<std::size_t>(number)] == '1' ? large : small).push_back(number);
    }
    total_ = std::ssize(small) + std::ssize(large);
    run_side_by_side(small);
    world_.gather_on_all([&] { return pack(put_off_); },
                         [&](const World::Texts& texts) {
                           for (const std::string_view text : texts)
                             std::ranges::copy(unpack<Index>(text), std::back_inserter(large));
                           std::ranges::sort(large);
                         });
    for (const Index number : large) {
      if (world_.min(cancel_.is_requested() ? 0 : 1) == 0) break;
      session_.log().info(fmt::format("ferry: {}", combinations_.describe(number)));
      run_one(number, session_);
    }
  }

  void finish(std::vector<JobReport>& reports) {
    warnings_.finish(world_);
    const std::vector<Index> counts =
        unpack<Index>(world_.gather([&] { return pack(counts_); },
                                    [&](const World::Texts& texts) {
                                      std::vector<Index> sums(counts_.size());
                                      for (const std::string_view text : texts)
                                        std::ranges::transform(sums, unpack<Index>(text), sums.begin(), std::plus());
                                      return pack(sums);
                                    }));
    Strings failures;
    world_.gather([&] { return encode_reports(reports_); },
                  [&](const World::Texts& texts) {
                    for (const std::string_view text : texts) {
                      for (JobReport& report : decode_reports(text)) {
                        if (report.outcome == Outcome::kFailed) failures.push_back(report.error);
                        reports.push_back(std::move(report));
                      }
                    }
                    return std::string();
                  });
    const auto count_of = [&](Outcome outcome) { return counts[static_cast<std::size_t>(outcome)]; };
    const Index done = count_of(Outcome::kDone);
    const Index up_to_date = count_of(Outcome::kUpToDate);
    const Index failed = count_of(Outcome::kFailed);
    const Index left = total_ - done - up_to_date - failed;
    session_.log().info(fmt::format("ferry: {} in {}: {} done, {} up to date, {} failed",
                                    counted(total_, "combination"), format_seconds(stopwatch_.seconds()), done,
                                    up_to_date, failed));
    std::sort(failures.begin(), failures.end());
    failures.resize(std::min(failures.size(), kFailuresShown));
    const std::string list = failures.empty()
                                 ? ""
                                 : fmt::format("\n  {}{}", join(failures, "\n  "),
                                               failed > std::ssize(failures) ? "\n  ... (--report lists all)" : "");
    if (left > 0) {
      throw SharedError({Status::kStopped,
                         {},
                         fmt::format("{}, with {} left; run the same command again to resume{}", cancel_.describe(),
                                     counted(left, "combination"), list)});
    }
    if (failed > 0) {
      throw SharedError({Status::kFailed,
                         {},
                         fmt::format("{} of {} failed; the same command again runs only those{}", failed,
                                     counted(total_, "combination"), list)});
    }
  }

 private:
  void run_side_by_side(const std::vector<Index>& numbers) {
    if (numbers.empty()) return;
    const int at_once = combinations_at_once(session_.machine(), std::ssize(numbers));
    const TileSet all{{{0, std::ssize(numbers)}}};
    TileScheduler scheduler(world_, all, 1, TileScheduler::home_of(world_, all, 1));
    world_.agree([] {});
    world_.agree([&] {
      ThreadPool(at_once).for_each(static_cast<std::size_t>(at_once), [&](std::size_t) {
        const World alone;
        const Log silent(Verbosity::kSilent);
        const Session share(session_, alone, silent, at_once);
        for (std::optional<Index> next; !cancel_.is_requested() && (next = scheduler.next());) {
          run_one(numbers[static_cast<std::size_t>(*next)], share);
          show_progress(scheduler.progress());
        }
        if (cancel_.is_requested()) scheduler.cancel();
      });
    });
  }

  void show_progress(double fraction) {
    const std::lock_guard lock(mutex_);
    const double seconds = stopwatch_.seconds();
    if (seconds < next_line_) return;
    next_line_ = seconds + std::clamp(seconds, 10.0, 300.0);
    session_.log().info(
        fmt::format("ferry: {:3.0f}%  {} left", 100 * fraction, format_seconds(seconds * (1 - fraction) / fraction)));
  }

  void run_one(Index number, const Session& session) {
    const bool is_alone = &session != &session_;
    JobReport report;
    try {
      Job job;
      session.world().agree([&] { job = combinations_.job(number); });
      if (!run_job(job, session, cancel_, report, is_alone ? kLargeBytes : SIZE_MAX)) {
        const std::lock_guard lock(mutex_);
        return put_off_.push_back(number);
      }
    } catch (const SharedError& error) {
      if (error.status() != Status::kStopped)
        report.error = fmt::format("{}: {}", combinations_.describe(number), error.str());
    }
    if (!session.world().is_first()) return;
    const std::lock_guard lock(mutex_);
    if (is_alone && !report.warnings.empty()) warnings_.add(combinations_.describe(number), report.warnings);
    const bool is_first_of_its_kind = ++counts_.at(static_cast<std::size_t>(report.outcome)) == 1;
    if (!in_detail_ && !is_first_of_its_kind && report.outcome != Outcome::kFailed) return;
    const Params params = combinations_.params(number);
    report.params = {params.begin(), params.end()};
    reports_.push_back(std::move(report));
  }

  const Combinations& combinations_;
  const Session& session_;
  const World& world_;
  const CancelToken& cancel_;
  bool in_detail_;
  Stopwatch stopwatch_;
  Index total_ = 0;
  std::mutex mutex_;
  double next_line_ = 5;
  BatchWarnings warnings_;
  std::vector<Index> put_off_;                         // Found to be large only once their files were open.
  std::vector<Index> counts_ = std::vector<Index>(4);  // By Outcome.
  std::vector<JobReport> reports_;
};

}  // namespace

// Even a rank with one thread has two under way, so that one's waits for its files overlap the other's work.
int combinations_at_once(const Machine& machine, Index count) {
  return static_cast<int>(std::min<Index>(std::max(2, machine.workers), ceil_div(count, machine.ranks)));
}

void run_batch(const Combinations& combinations, BatchPart part, const Session& session, const CancelToken& cancel,
               bool in_detail, std::vector<JobReport>& reports) {
  BatchRun batch(combinations, session, cancel, in_detail);
  batch.run(part);
  batch.finish(reports);
}

}  // namespace ferry::detail
