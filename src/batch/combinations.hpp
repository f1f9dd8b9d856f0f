#pragma once

#include "cluster/world.hpp"
#include "job/load.hpp"
#include "system/cancel_token.hpp"
#include "system/thread_pool.hpp"

namespace ferry::detail {

inline constexpr Index kMaxCombinations = 10'000'000;

/// The jobs of one job file: one for each combination of its `foreach`, or just one.
class Combinations {
 public:
  /// All ranks construct it together. The first expands the file patterns for all, and refuses one without a match.
  Combinations(JobFile file, Params overrides, const World& world);

  [[nodiscard]] bool is_batch() const { return !values_.empty(); }
  [[nodiscard]] Index count() const;
  /// The values of the params of `foreach`. The last one changes fastest.
  [[nodiscard]] Params params(Index number) const;
  [[nodiscard]] Job job(Index number) const;
  [[nodiscard]] const Job& first() const { return first_; }
  /// `scan=a.h5, gain=2`.
  [[nodiscard]] std::string describe(Index number) const;

  /// Refuses combinations that depend on each other's files. Gives the size of each one's input files.
  [[nodiscard]] std::vector<std::size_t> survey(ThreadPool& thread_pool, const CancelToken& cancel = {}) const;

 private:
  JobFile file_;
  Params overrides_;
  std::vector<std::pair<std::string, Strings>> values_;
  Job first_;
};

}  // namespace ferry::detail
