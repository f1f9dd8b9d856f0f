#include "bind/trial_lengths.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <set>

namespace ferry::detail {
namespace {

// A refusal of a length says what it must suit, such as blocks of 7 or another input's 37 elements. Any number will do
// as a guess, since it is only tried. Its multiple also suits what `limit` did.
void add_guesses(const Error& refusal, Index limit, Index bound, std::vector<Index>& limits) {
  const std::string& text = refusal.message();
  for (std::size_t at = 0; (at = text.find_first_of("123456789", at)) != std::string::npos;) {
    Index number = 0;
    at = static_cast<std::size_t>(std::from_chars(&text[at], text.data() + text.size(), number).ptr - text.data());
    if (number == 0 || number > bound) continue;
    limits.push_back(number);
    if (limit / std::gcd(limit, number) <= bound / number) limits.push_back(std::lcm(limit, number));
  }
}

}  // namespace

// They have many divisors, for blocks and vectors, and reach down to what a small table or transform allows.
std::vector<Index> trial_limits(TrialOrder order, Index most) {
  std::vector<Index> limits{5040, 240, 96, 48, 16, 12, 2, 1};
  std::erase_if(limits, [&](Index limit) { return limit >= most; });
  limits.insert(order == TrialOrder::kLargest ? limits.begin() : limits.end(), most);
  return limits;
}

TrialOutcome try_lengths(const std::vector<Index>& limits, const std::function<void(TrialLength&)>& attempt) {
  std::vector<Error> errors;
  std::set<Index> tried;
  Index bound = TrialLength::kNoLimit;
  constexpr std::size_t kMostTrials = 32;
  std::vector<Index> queue = limits;
  for (std::size_t i = 0; i < queue.size() && errors.size() < kMostTrials; ++i) {
    const Index limit = queue[i];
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
      if (error.message() != errors.front().message()) add_guesses(error, std::min(limit, bound), bound, queue);
    }
  }
  const auto votes = [&](const Error& error) {
    return std::ranges::count(errors, error.place().str(), [](const Error& other) { return other.place().str(); });
  };
  throw Error(*std::ranges::max_element(errors, {}, votes));
}

}  // namespace ferry::detail
