#include "bind/trial_lengths.hpp"

#include <algorithm>
#include <set>

namespace ferry::detail {

// They have many divisors, for blocks and vectors, and reach down to what a small table or transform allows.
std::vector<Index> trial_limits(TrialOrder order, Index most) {
  std::vector<Index> limits{5040, 240, 16, 12, 2, 1};
  limits.insert(order == TrialOrder::kLargest ? limits.begin() : limits.end(), TrialLength::kNoLimit);
  std::erase_if(limits, [&](Index limit) { return limit > most; });
  return limits;
}

TrialOutcome try_lengths(const std::vector<Index>& limits, const std::function<void(TrialLength&)>& attempt) {
  std::vector<Error> errors;
  std::set<Index> tried;
  Index bound = TrialLength::kNoLimit;
  for (const Index limit : limits) {
    if (tried.contains(std::min(limit, bound))) continue;
    TrialLength trial(limit);
    try {
      attempt(trial);
      return {limit, trial.largest_bound().value_or(0) <= limit,
              errors.empty() ? std::nullopt : std::optional(errors.front())};
    } catch (const Error& error) {
      const std::optional<Index> largest = trial.largest_bound();
      if (!largest || error.status() == Status::kStopped) throw;
      bound = errors.empty() ? *largest : std::max(bound, *largest);
      tried.insert(std::min(limit, bound));
      errors.push_back(error);
    }
  }
  const auto votes = [&](const Error& error) {
    return std::ranges::count(errors, error.place().str(), [](const Error& other) { return other.place().str(); });
  };
  throw Error(*std::ranges::max_element(errors, {}, votes));
}

}  // namespace ferry::detail
