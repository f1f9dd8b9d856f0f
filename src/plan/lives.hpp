// When each version of each array exists, and what reads it.
#pragma once

#include "plan/plan.hpp"
#include "plan/room.hpp"

namespace ferry::detail {

/// A run of a pass. A loop's passes have two: one for its first round, and one for all later rounds.
struct Moment {
  Pass* pass = nullptr;
  Residence* residence = nullptr;
  double runs = 1;        ///< For how many it stands.
  std::size_t entry = 0;  ///< The first moment of its resident loop, or else itself.
  std::size_t exit = 0;   ///< The last moment of its outermost loop, or else itself.
};

struct Reading {
  enum class Kind {
    kTiles,  ///< By the device, in the pass's tiles.
    kWhole,  ///< By the device, as a shared array.
    kOther,  ///< By the device, through a view or as another array's first contents.
    kHost,
  };
  std::size_t moment = 0;
  Kind kind = Kind::kHost;
  double bytes = 0;  ///< On all ranks, and in all the runs that the moment stands for.
};

struct Lifetime {
  ArrayId array = 0;
  /// What makes it, at its first moment. Null for first contents, and for what an earlier segment has made.
  Result* result = nullptr;
  Period period;
  std::vector<Reading> readings;
  bool is_kept = false;  ///< Whether a later segment may read it.
};

struct Lives {
  std::vector<Moment> moments;
  std::vector<Lifetime> lives;
};

/// They point into `stages`.
Lives lives_in(const Program& program, std::vector<Stage>& stages, const Machine& machine);

}  // namespace ferry::detail
