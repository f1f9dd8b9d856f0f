// The bytes that a plan will move, exactly. A run counts the same where they move (system/traffic_meter.hpp), and
// tests/jobs/test_traffic.py compares the two. Whatever changes what the engine moves must change traffic.cpp too.
#pragma once

#include "core/traffic.hpp"
#include "plan/plan.hpp"
#include "plan/spread.hpp"

namespace ferry::detail {

/// The bytes in its input for each element that is loaded of an array, or 0 if it does not come from an input.
/// `is_made` tells the arrays whose contents a pass has replaced. A view counts as the array that it shows.
std::size_t input_width(const Program& program, ArrayId id, const std::function<bool(ArrayId)>& is_made);

/// How far the data can change a job's traffic, from the strongest claim to the weakest.
enum class Exactness {
  kExact,
  kAbout,    ///< Which rank holds a value that is gathered depends on it.
  kAtMost,   ///< By an `until`, a found length, or chunks that cross the bus compressed.
  kAtLeast,  ///< What follows a found length is not known.
};

/// What one run of a pass moves.
struct PassTraffic {
  const Pass& pass;
  Traffic traffic;
  std::map<ArrayId, Index> read_by_array;  ///< The parts of `traffic.read`.
  Index read_from_scratch = 0;

  Index runs = 1;          ///< For how many it stands.
  bool is_certain = true;  ///< Whether one of them happens, however soon loops end and whatever lengths are found.
  std::size_t stage = 0;   ///< Of the plan, that it is in. The saving of outputs comes after the last.
  Index in_scratch = 0;    ///< All that is there when it ends, before anything is freed.
};

/// Follows a job's plans as the engine does, for all ranks together. Its time does not grow with the tiles or the
/// rounds.
class TrafficForecast {
 public:
  using Visitor = std::function<void(const PassTraffic&)>;

  /// Adds the job's next segment.
  void add(const Program& program, const Plan& plan, const Visitor& visit = {});

  [[nodiscard]] const Traffic& total() const { return total_; }
  /// The most that is in the scratch folder at once, without checkpoints.
  [[nodiscard]] Index scratch_peak() const { return scratch_peak_; }
  [[nodiscard]] Exactness exactness() const { return exactness_; }

 private:
  /// Where an array is, once a pass has made it.
  struct Version {
    Holding holding;
    Index bytes = 0;
    Index in_scratch = 0;  ///< Of those.
  };
  struct Cache {
    ArrayCache plan;
    Holding holding;
    bool is_open = false;  ///< Whether ranks read each other's tiles of it.
  };
  using Caches = std::map<std::pair<ArrayId, bool>, Cache>;
  class Walk;
  class PassCount;

  std::map<ArrayId, Version> versions_;
  Caches caches_;
  Index in_scratch_ = 0;
  Traffic total_;
  Index scratch_peak_ = 0;
  Exactness exactness_ = Exactness::kExact;
};

}  // namespace ferry::detail
