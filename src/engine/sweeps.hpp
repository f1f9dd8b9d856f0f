#pragma once

#include <array>
#include <exception>

#include "cluster/tile_queue.hpp"
#include "pipeline/resident_arrays.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail {

/// Takes one rank through the passes of a resident loop. A sweep is one run of a pass. Its halos travel while its
/// interior is computed, and it waits for no rank but its neighbours.
///
/// A rank that has failed goes on without computing, and sends empty messages in place of its halos. A rank that gets
/// one does the same. So none waits in vain or computes from bad halos, and `settle` then gives all the error.
class Sweeps {
 public:
  using OnTile = std::function<void(Index)>;
  using Compute = std::function<void(TileQueue& tiles, const OnTile& on_tile)>;

  /// It borrows its arguments. `round` is the first.
  Sweeps(const Loop& loop, ResidentArrays& resident, const World& world, bool is_gpu, Index round);

  /// `compute` is called unless this rank has no tile. What it throws comes out of `settle`.
  void run(const Pass& pass, const Compute& compute);
  /// All ranks call it together, after the same sweep. If any has failed, all throw the earliest error.
  void settle();
  /// True on all ranks before the same round, and they are then settled. In a plain loop that is the first round which
  /// none had begun when one `is_wanted` to stop. In any other it is each round.
  bool stop_before(Index round, bool is_wanted);

 private:
  /// A pass's tiles on this rank, and its messages.
  struct Route {
    std::vector<Index> tiles;
    std::size_t edges = 0;  ///< The first so many have parts that other ranks need.
    Exchange::Messages sends;
    Exchange::Messages receives;
  };
  class EdgesFirst;

  void add_route(const Pass& pass);
  void tie_to_neighbour(int rank, const Pass& pass);
  void attempt(const std::function<void()>& body);
  void await(Exchange& exchange);
  [[nodiscard]] bool may_drift_far() const;

  ResidentArrays& resident_;
  const World& world_;
  bool is_gpu_;
  bool is_plain_;  // Whether the rounds leave everything on the devices, and so need nothing of all ranks together.
  std::map<const Pass*, Route> routes_;
  std::array<std::byte, 3> tokens_{};  // One that is sent, and one from each side.

  Index sweeps_ = 0;
  bool is_settled_ = true;
  bool is_spoilt_ = false;  // By a failure here or elsewhere.
  std::exception_ptr error_;
  Index failed_sweep_ = INT64_MAX;

  Index round_;
  std::optional<Index> next_stop_;
  Index last_stop_;
  Stopwatch since_stop_;
};

}  // namespace ferry::detail
