#include "tune/tune.hpp"

#include <cmath>

#include "core/checked.hpp"
#include "formats/writing/output_lock.hpp"
#include "job/load.hpp"
#include "run/tuned.hpp"
#include "search/search.hpp"
#include "system/stopwatch.hpp"
#include "tune/runner_pool.hpp"
#include "tune/table.hpp"

namespace ferry::detail::tune {
namespace {

/// Without a budget, a space of up to this many variants is searched whole, and a larger one with this many.
constexpr std::size_t kUsualBudget = 256;

class StepSearch {
 public:
  StepSearch(const Job& job, const Assignment& assignment, const Space& space,
             const std::vector<RankResources>& placement, const World& world, const Log& log)
      : step_(job.kernels[assignment.kernel]),
        options_(assignment.tune),
        space_(space),
        log_(log),
        path_(!options_.output.empty() ? options_.output
              : step_.tuned            ? checked(step_.tuned).value
                                       : fs::path(job.path).stem().string() + "-tuned.json"),
        ranks_(placement.size()),
        at_once_(ranks_ * static_cast<std::size_t>(assignment.options.threads.value_or(placement.front().threads))),
        runners_(world, assignment.options.threads.value_or(placement[static_cast<std::size_t>(world.rank())].threads),
                 step_, assignment, [this](const Measurement& measurement) { keep(measurement); }) {
    runners_.lead([&] {
      TuningKey key = tuning_key(step_, job);
      key.device = tuning_device(placement.front());
      key.tile = runners_.tile();
      key.objective = options_.objective;
      key.tolerance = options_.tolerance ? fmt::format("{}", *options_.tolerance) : "usual";
      open_results(key);
      search();
    });
  }

  [[nodiscard]] Best best() const { return {step_.number, step_.kernel.value, path_, best_.value_or(Measurement{})}; }

 private:
  void open_results(const TuningKey& key) {
    blame({}, [&] {
      const fs::path path = true_path(path_);
      make_folders(path.parent_path());
      lock_.emplace(path.string() + ".partial.lock", path_);
      writer_.emplace(path, key, options_.timeout.value_or(kLeastPatience));
    });
    for (const Measurement& measurement : checked(writer_).record().measurements) note(measurement);
  }

  void search() {
    const bool is_exhaustive = options_.strategy == "brute_force" && options_.budget == 0;
    budget_ = options_.budget > 0                    ? options_.budget
              : is_exhaustive || options_.time_limit ? std::size_t{1} << 40U
                                                     : kUsualBudget;
    // With only a time limit, the order matters.
    const auto covered = static_cast<double>(options_.budget > 0 ? options_.budget : kUsualBudget);
    const std::string strategy = !options_.strategy.empty() ? options_.strategy
                                 : space_.size() <= covered ? "brute_force"
                                                            : std::string(kBestStrategy);
    // Measuring many at once is faster, but each is then chosen without knowing the others.
    Search search(
        space_, [this](const std::vector<Point>& points) { return costs_of(points); }, budget_,
        std::clamp(std::min<std::size_t>(budget_, 1024) / 16, ranks_, at_once_), options_.seed);
    budget_ = search.budget();
    const TuningKey& key = checked(writer_).record().key;
    log_.info(fmt::format("ferry: tuning step {} ({}) on {}, {}, with a tile of {}\nferry: {}{:.6g} variants, by {}{}",
                          step_.number, step_.kernel.value, key.device, counted(static_cast<long long>(ranks_), "rank"),
                          key.tile, space_.listed().empty() ? "up to " : "", space_.size(), strategy,
                          costs_.empty() ? "" : fmt::format("; {} are known already", costs_.size())));
    search.run(strategy_named(strategy));
    log_.info(results_table(checked(step_.tune), checked(writer_).record()));
    if (!best_)
      fail("no variant of {} was both right and measurable, not even the default; see '{}'", step_.kernel.value, path_);
    log_.info(fmt::format("ferry: measured {} in {}; the results are in {}{}", counted(measured_, "variant"),
                          format_seconds(stopwatch_.seconds()), path_,
                          step_.tuned && checked(step_.tuned).value == path_
                              ? ""
                              : fmt::format(". To use them, give the step 'tuned: {}'", path_)));
  }

  std::vector<double> costs_of(const std::vector<Point>& points) {
    std::vector<double> costs;
    while (costs.size() < points.size() &&
           (asked_ == 0 || stopwatch_.seconds() < options_.time_limit.value_or(INFINITY))) {
      std::vector<Variant> round;
      std::vector<Variant> unknown;
      while (costs.size() + round.size() < points.size() && unknown.size() < 2 * at_once_) {
        if (!costs_.contains(round.emplace_back(space_.variant(points[costs.size() + round.size()]))))
          unknown.push_back(round.back());
      }
      runners_.measure(unknown);
      for (const Variant& variant : round) costs.push_back(costs_.at(variant));
      asked_ += round.size();
      if (stopwatch_.seconds() < next_line_ || !best_) continue;
      next_line_ = stopwatch_.seconds() + std::clamp(stopwatch_.seconds() / 10, 2.0, 60.0);
      log_.info(fmt::format("ferry: {}{} variants; best {}, with {}", asked_,
                            budget_ < std::size_t{1} << 40U ? fmt::format(" of {}", budget_) : "", format_cost(*best_),
                            describe(checked(step_.tune), best_->variant)));
    }
    return costs;
  }

  void note(const Measurement& measurement) {
    if (!allows(checked(step_.tune), measurement.variant)) return;
    costs_[measurement.variant] = measurement.cost();
    if (measurement.cost() < (best_ ? best_->cost() : INFINITY)) best_ = measurement;
  }

  void keep(const Measurement& measurement) {
    checked(writer_).add(measurement);
    note(measurement);
    ++measured_;
    log_.detail(fmt::format(
        "  {}: {}", describe(checked(step_.tune), measurement.variant),
        measurement.status == Measurement::Outcome::kOk ? format_cost(measurement) : name_of(measurement.status)));
  }

  const KernelSpec& step_;
  const TuneOptions& options_;
  const Space& space_;
  const Log& log_;
  std::string path_;
  std::size_t ranks_;
  std::size_t at_once_;  // How many can be compiled at a time.
  std::size_t budget_ = 0;
  std::size_t asked_ = 0;
  long long measured_ = 0;
  Stopwatch stopwatch_;
  double next_line_ = 2;
  std::optional<OutputLock> lock_;
  std::optional<TuningWriter> writer_;
  std::map<Variant, double> costs_;
  std::optional<Measurement> best_;
  RunnerPool runners_;
};

void check_devices(const RankResources& mine, const World& world, const Log& log) {
  const std::string first = world.on_first([&] { return tuning_device(mine); });
  world.agree([&] {
    const std::string device = tuning_device(mine);
    if (device != first)
      refuse({}, "the ranks have different devices ({} and {}), whose times cannot be compared", first, device);
  });
  if (world.min(-mine.gpu_sharers) < -1)
    log.warn("some ranks share a GPU, and will disturb each other's times; start one for each GPU");
}

}  // namespace

std::vector<Best> tune_job(Assignment assignment, const World& world, const Log& log) {
  Job job;
  std::map<std::size_t, Space> spaces;
  world.agree([&] {
    job = parse_job(assignment.job_text, assignment.job_path, assignment.params);
    for (std::size_t i = 0; i < job.kernels.size(); ++i) {
      if (job.kernels[i].tune) spaces.emplace(i, *job.kernels[i].tune);
    }
    if (spaces.empty()) refuse({job.path}, "no step has 'tune', so there is nothing to search");
  });
  const std::vector<RankResources> placement = acquire_resources(world, assignment.options.device);
  const RankResources& mine = placement.at(static_cast<std::size_t>(world.rank()));
  check_devices(mine, world, log);
  if (mine.gpu) assignment.options.gpu = mine.gpu->ordinal;
  std::vector<Best> found;
  for (const auto& [kernel, space] : spaces) {
    assignment.kernel = kernel;
    found.push_back(StepSearch(job, assignment, space, placement, world, log).best());
  }
  return found;
}

}  // namespace ferry::detail::tune
