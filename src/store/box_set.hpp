#pragma once

#include "core/box.hpp"

namespace ferry::detail {

/// A part of an array, as boxes that may overlap. Bands along one axis and bands along another then stay as few as they
/// are, where boxes that lie apart would number their product.
struct BoxSet {
  std::vector<Box> boxes;

  /// Drops the boxes that one of the new ones contains.
  void add(const std::vector<Box>& more);
  /// Those of its boxes that share an element with `box`.
  [[nodiscard]] BoxSet touching(const Box& box) const;
  /// The elements of `box` that it lacks, each once.
  [[nodiscard]] std::vector<Box> missing_from(const Box& box) const;
  [[nodiscard]] bool covers(const Box& box) const;
};

}  // namespace ferry::detail
