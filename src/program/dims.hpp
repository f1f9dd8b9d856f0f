#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include <optional>
#include "core/dtype.hpp"

namespace ferry::detail {

// Positions in a Program's vectors.
using DimId = std::size_t;
using ArrayId = std::size_t;
using StepId = std::size_t;

using Dims = std::vector<DimId>;

/// How a value runs along a dim, beside that dim's coordinates. `flip` turns it round, and `take` may mix it up.
enum class Direction { kForward, kReversed, kMixed };

struct Dim {
  enum class Kind {
    kNamed,
    kUnnamed,   ///< The axes without names that have one place from the right and one size, as `the last axis (640)`.
    kUnsliced,  ///< The axis of an input that slices another, and is not sliced itself. It lines up with no name.
    kHidden,    ///< One that an operation needs for itself.
  };

  std::string name;
  Index size = 0;
  std::string origin;  ///< What gave it its size, for errors.
  Kind kind = Kind::kNamed;
  bool has_coordinates = false;
  /// Of one that follows an `into=`, and is not in `sizes`.
  enum class Making {
    kGiven,
    kPending,   ///< No formula has made it yet.
    kMade,      ///< By `block=` or `compress`.
    kLabelled,  ///< From the distinct labels of a `by=`.
  };
  Making making = Making::kGiven;
  bool is_found = false;       ///< Whether its length depends on one that is found while the job runs.
  std::optional<Index> bound;  ///< The most that such a length can be, while `size` is only a trial length.
  std::optional<std::pair<DimId, Direction>> source;  ///< What `block=` or `compress` first made it from.
  bool has_fixed_size = false;  ///< Whether steps rely on its size, so that a sample cannot shorten it.
  std::string shown;            ///< The user's words for it, if a program has made up its name.

  [[nodiscard]] const std::string& shown_name() const { return shown.empty() ? name : shown; }
  [[nodiscard]] bool is_named() const { return kind == Kind::kNamed || kind == Kind::kHidden; }
};

/// A dim that is cut in step with another: where `leader` has [a, b), it has [scale * a, scale * b + extra).
struct Follower {
  DimId dim = 0;
  DimId leader = 0;
  Index scale = 1;
  Index extra = 0;

  bool operator==(const Follower&) const = default;
};

/// A value that comes from no input has none.
using Directions = std::map<DimId, Direction>;

inline void merge_directions(Directions& to, const Directions& from) {
  for (const auto& [dim, direction] : from) {
    if (Direction& own = to.try_emplace(dim, direction).first->second; own != direction) own = Direction::kMixed;
  }
}

inline bool contains(const Dims& dims, DimId dim) { return std::ranges::find(dims, dim) != dims.end(); }

inline Dims without(Dims dims, const Dims& removed) {
  std::erase_if(dims, [&](DimId dim) { return contains(removed, dim); });
  return dims;
}

/// Those of `dims` that `others` has too.
inline Dims among(const Dims& dims, const Dims& others) { return without(dims, without(dims, others)); }

/// `dims`, with `added` in the place of the first of `removed`, or else at the end. None appears twice.
inline Dims replaced(const Dims& dims, const Dims& removed, const Dims& added) {
  Dims result(dims.begin(), std::ranges::find_first_of(dims, removed));
  const Dims rest = without(without(dims, result), removed);
  std::ranges::copy(without(without(added, result), rest), std::back_inserter(result));
  result.insert(result.end(), rest.begin(), rest.end());
  return result;
}

/// `dims`, and then those of `more` that it lacks.
inline Dims joined(Dims dims, const Dims& more) {
  for (const DimId dim : more) {
    if (!contains(dims, dim)) dims.push_back(dim);
  }
  return dims;
}

}  // namespace ferry::detail
