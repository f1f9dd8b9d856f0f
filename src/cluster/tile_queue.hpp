#pragma once

#include <optional>

#include "core/number.hpp"

namespace ferry::detail {

/// Where a rank's workers get their tiles. Any thread may use it.
class TileQueue {
 public:
  virtual ~TileQueue() = default;

  virtual std::optional<Index> next() = 0;
  /// No more tiles are given.
  virtual void cancel() = 0;
};

}  // namespace ferry::detail
