// A job that finds lengths while it runs is bound, planned and run in segments. Each but the last ends with the stage
// that finds a length, or at the start of a loop that has such a stage, or at the end of one of that loop's rounds. Any
// other job is one segment.
#pragma once

#include <set>

#include "core/error.hpp"
#include "program/dims.hpp"

namespace ferry::detail {

/// Where a program's steps stand in their job. An array or a dim keeps its number from one segment to the next.
struct Segment {
  /// The stage that gives `dim` a length of up to `bound`, or checks the one that it has.
  struct Find {
    DimId dim = 0;
    Index bound = 0;
  };
  struct Loop {
    Index count = 0;
    bool has_until = false;
  };

  bool is_first = true;
  bool is_last = true;  ///< Only then are the outputs' shapes known, so only the last segment writes to their files.
  std::set<ArrayId> inherited;  ///< The arrays whose contents may come from earlier segments.
  std::set<ArrayId> stale;      ///< Those of them that have a dim of the round before, and so start afresh.
  std::set<ArrayId> kept;       ///< The arrays whose contents are needed after it.
  std::optional<Find> find;
  std::vector<Loop> loops;  ///< Those that it is a part of, from the outermost.
};

/// The failure of a loop whose rounds have run out.
Error unmet_until(const Place& place, Index rounds, bool is_saved);

}  // namespace ferry::detail
