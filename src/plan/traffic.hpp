// The bytes that a plan will move, exactly. A run counts the same where they move (system/traffic_meter.hpp), and
// tests/jobs/test_traffic.py compares the two. Whatever changes what the engine moves must change traffic.cpp too.
#pragma once

#include "core/traffic.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// The bytes in its input for each element that is loaded of an array, or 0 if it does not come from an input.
/// `is_made` tells the arrays whose contents a pass has replaced. A view counts as the array that it shows.
std::size_t input_width(const Program& program, ArrayId id, const std::function<bool(ArrayId)>& is_made);

/// The most that is in the scratch folder at once, without checkpoints.
struct ScratchPeak {
  Index bytes = 0;
  Index certain_bytes = 0;  ///< However soon loops end, and whatever lengths are found.
  std::string largest;      ///< The largest array among those, as messages name it.
};

/// Follows a job's plans as the engine does, for all ranks together. Its time does not grow with the tiles or the
/// rounds.
class TrafficForecast {
 public:
  /// Sees what one run of a pass moves, and for how many runs that stands.
  using Visitor = std::function<void(const Pass&, const Traffic&, Index runs)>;

  /// Adds the job's next segment.
  void add(const Program& program, const Plan& plan, const Visitor& visit = {});

  [[nodiscard]] const Traffic& total() const { return total_; }
  [[nodiscard]] const ScratchPeak& scratch_peak() const { return peak_; }
  /// Whether the data may make it less: by an `until`, a found length, or chunks that cross the bus compressed.
  [[nodiscard]] bool is_bound() const { return is_bound_; }

 private:
  /// Where an array is, once a pass has made it.
  struct Version {
    enum class Place { kEveryRank, kShares, kScratch };
    Place place = Place::kEveryRank;
    Tiling tiling;
    Index bytes = 0;
  };
  class Walk;
  class PassCount;

  std::map<ArrayId, Version> versions_;
  Index in_scratch_ = 0;
  Traffic total_;
  ScratchPeak peak_;
  bool is_bound_ = false;
};

}  // namespace ferry::detail
