// What a whole job will move and how long it may take, for people and for programs.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "plan/duration.hpp"

namespace ferry::detail {

/// `1.2 s`, `45 min`, `3 h`: two digits, since more would claim too much.
std::string rough_time(double seconds);

class JobCost {
 public:
  /// With so many on each rank.
  explicit JobCost(int threads = 1) : threads_(threads) {}

  /// Adds the next segment. A first segment starts afresh.
  void add(const Program& program, const Plan& plan);
  /// The later segments were planned for lengths that say nothing, so only the first counts.
  void forget_trials();
  /// The inputs' lengths are no more than `exactness` allows.
  void weaken(Exactness exactness) { sums_.exactness = std::max(sums_.exactness, exactness); }

  [[nodiscard]] const Traffic& traffic() const { return sums_.traffic; }
  /// Without the time to start.
  [[nodiscard]] double seconds() const { return sums_.duration.seconds; }

  /// Two lines, and a third if a GPU would mostly wait.
  [[nodiscard]] Strings lines() const;
  /// Gives an object `traffic`, `traffic_is`, `scratch_peak` and `estimate`; docs/cost.md has the fields.
  void write_json(nlohmann::ordered_json& object) const;

 private:
  struct Sums {
    Traffic traffic;
    Index scratch_peak = 0;
    Exactness exactness = Exactness::kExact;
    Duration duration;
    Strings uncounted;  ///< The labels of users' steps.
    bool could_decode_on_device = false;
  };

  [[nodiscard]] double seconds_with_start() const;
  [[nodiscard]] double gpu_idle_share() const;
  [[nodiscard]] std::string describe_traffic() const;
  [[nodiscard]] std::string describe_estimate() const;
  [[nodiscard]] std::string describe_waiting() const;
  [[nodiscard]] std::string remedy() const;

  int threads_;
  Machine machine_;
  TrafficForecast forecast_;
  Sums sums_;
  Sums of_first_segment_;
};

}  // namespace ferry::detail
