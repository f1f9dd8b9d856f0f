// A region of a job's arrays, in memory, on which a step runs in one piece or in several. Lengths, offsets and whole
// arrays are the job's own, so each call is one that a tile could get.
#pragma once

#include "io/source.hpp"
#include "pipeline/invoker.hpp"
#include "plan/group.hpp"
#include "system/thread_pool.hpp"

namespace ferry::detail {

/// Whether a run tests the step. Host functions may keep state, so they must ask for it.
bool is_to_be_tested(const Step& step);

/// A pass that is about to start.
struct PassStart {
  const LoadedProgram& loaded;
  const Pass& pass;
  Cut cut;  ///< That all of its steps allow.
  std::vector<SourcePtr> contents;
  Shape reach;  ///< How far those can be read along each dim.
  std::size_t free_bytes = 0;
  ThreadPool& thread_pool;
  CancelToken cancel;

  /// `region`, with the followers' ranges set from their leaders'.
  [[nodiscard]] Box followed(Box region) const;
};

class Excerpt {
 public:
  using Arrays = std::map<ArrayId, std::vector<std::byte>>;
  struct Piece {
    Box core;
    Box with_halo;
  };

  /// About the most memory that an excerpt and three of its results take.
  static std::size_t bytes_for(const PassStart& start, StepId id, const Box& region);

  /// Reads `region`, and gives it to those of the pass's earlier steps that the step depends on. It borrows `start`.
  Excerpt(const PassStart& start, StepId id, Box region);
  Excerpt(const Excerpt&) = delete;
  Excerpt& operator=(const Excerpt&) = delete;
  ~Excerpt();

  [[nodiscard]] const Box& region() const { return region_; }
  /// The step's arrays that a cut divides, or that it writes, as it finds them.
  [[nodiscard]] const Arrays& before() const { return before_; }
  /// The parts in `kept` of the arrays that the step writes. With `is_nudged`, about half of the floats that it is
  /// given are one rounding larger.
  Arrays run(const std::vector<Piece>& pieces, const Box& kept, bool is_nudged = false);

 private:
  class Runner;

  Box region_;
  Arrays before_;
  std::unique_ptr<Runner> runner_;
};

}  // namespace ferry::detail
