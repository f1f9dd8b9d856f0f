// A run's own test of each step's `split` and `halo`. It comes just before the step's pass, when the step's true inputs
// can be read, so that a right step meets nothing that it would not meet in a tile.
#pragma once

#include "pipeline/resident_arrays.hpp"
#include "promise/cut_test.hpp"
#include "session/session.hpp"

namespace ferry::detail {

/// All ranks use it together, and the first does the work.
class PromiseTests {
 public:
  using TimesCut = std::map<std::pair<std::size_t, std::vector<DimId>>, std::size_t>;

  struct Subject {
    const Program& program;
    const std::vector<Binary>& binaries;
    const std::vector<SourcePtr>& first_contents;
    const Plan& plan;
    std::function<std::string()> fingerprint;  ///< Of the job and its data. It is called only if it is needed.
    bool tests_uncut_dims = false;
    /// How many segments have cut each step so far, by its number and those dims. A loop that finds lengths has a new
    /// plan for each round, and only rounds 1, 2, 4, 8 and so on are tested.
    TimesCut* times_cut = nullptr;
  };

  /// Refuses a promise that an earlier run has found false. It borrows what `subject` refers to.
  PromiseTests(Subject subject, const Session& session, CancelToken cancel);

  /// Refuses a false promise of a step of the pass. False if it was cancelled before it could tell.
  bool before(const Pass& pass, const std::vector<SourcePtr>& contents, const ResidentArrays* resident);
  /// Whether the next call of that tests anything. Otherwise it needs no other rank.
  [[nodiscard]] bool is_due(const Pass& pass) const;
  [[nodiscard]] bool is_finished() const { return open_.empty(); }
  /// Once the run has succeeded: remembers where its data could not tell.
  void finish() const;

 private:
  /// A step that has no verdict yet.
  struct Open {
    const Pass* pass = nullptr;
    std::vector<DimId> dims;
    Index rounds = 0;
    std::string key;  // Only on the first rank.
  };

  [[nodiscard]] std::vector<DimId> dims_to_test(const Pass& pass, const Step& step) const;
  /// On the first rank. Those of `open_` that have a verdict.
  std::vector<StepId> recall();
  /// The same, for those of `ids` that get one now.
  std::vector<StepId> test(const std::vector<StepId>& ids, const Pass& pass, const std::vector<SourcePtr>& contents,
                           const ResidentArrays* resident);
  [[nodiscard]] CutVerdict worst_verdict(const PassStart& start, StepId id) const;
  /// For a verdict that holds for this data only.
  std::string key_with_data(StepId id);
  [[noreturn]] void refuse_step(StepId id, const BrokenPromise& broken) const;
  void remember(const std::string& key, const std::string& text = {}) const;
  void close(const std::string& ids);

  Subject subject_;
  const Session& session_;
  CancelToken cancel_;
  std::map<StepId, Open> open_;
  std::string fingerprint_;
  std::set<std::string> unproven_;  // Keys.
};

}  // namespace ferry::detail
