// Before a job runs, what follows a found length is bound and planned for a trial length. Only what is refused at every
// trial length is a mistake of the job; any other refusal waits for the true length.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/box.hpp"
#include "core/error.hpp"

namespace ferry::detail {

/// Gives each found dim its largest length, or `limit` if that is less.
class TrialLength {
 public:
  static constexpr Index kNoLimit = INT64_MAX;

  explicit TrialLength(Index limit = kNoLimit) : limit_(limit) {}

  Index within(Index bound) {
    largest_bound_ = std::max(largest_bound_.value_or(0), bound);
    return std::min(bound, limit_);
  }
  [[nodiscard]] Index limit() const { return limit_; }
  /// Nothing if no length has been asked for.
  [[nodiscard]] std::optional<Index> largest_bound() const { return largest_bound_; }

 private:
  Index limit_;
  std::optional<Index> largest_bound_;
};

/// Which limit is tried first.
enum class TrialOrder {
  kLargest,  ///< None, for a plan that shows the most that the job can need.
  kShort,    ///< A short one, where only mistakes are looked for, or a sample is wanted.
};

/// The limits to try, none of them above `most`.
std::vector<Index> trial_limits(TrialOrder order, Index most = TrialLength::kNoLimit);

struct TrialOutcome {
  Index limit = TrialLength::kNoLimit;  ///< The first that was not refused.
  bool is_largest = true;               ///< Whether that left each dim its largest length.
  std::optional<Error> first_refusal;
};

/// Calls `attempt` with each limit until it does not throw. Refusals that change with the length add the lengths that
/// they name to the limits. If it always throws, this throws the error whose place is the
/// commonest, since a short length may have troubles of its own before the mistake is reached.
TrialOutcome try_lengths(const std::vector<Index>& limits, const std::function<void(TrialLength&)>& attempt);

}  // namespace ferry::detail
