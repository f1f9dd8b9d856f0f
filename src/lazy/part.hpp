// The elements of a node that are wanted, and the node that really holds them.
#pragma once

#include "lazy/names.hpp"
#include "lazy/node.hpp"

namespace ferry::detail::lazy {

/// The positions `start + step * index(dim)` along an axis. Without a dim it is `start` alone.
struct Range {
  int dim = kNoDim;
  Index start = 0;
  Index step = 1;

  [[nodiscard]] Positions positions(const Names& names) const {
    return {start, step, dim == kNoDim ? 1 : names.dims()[dim].size};
  }
  /// Whether it is all of an axis of that length.
  [[nodiscard]] bool is_all(Index length, const Names& names) const {
    return dim != kNoDim && start == 0 && step == 1 && names.dims()[dim].size == length;
  }
  bool operator==(const Range&) const = default;
};

using Ranges = std::vector<Range>;

struct Part {
  const Node* node = nullptr;
  Ranges ranges;  ///< For each of its axes.

  bool operator==(const Part&) const = default;
};

struct PartHash {
  std::size_t operator()(const Part& part) const;
};

/// The same elements as a part of another node, if its own is a view or a write to a slice.
std::optional<Part> behind(const Part& part, const Names& names);

/// The node and the axis that this one is, behind a view that keeps all of it, or behind one of several results.
std::pair<const Node*, int> origin_of(const Node& node, int axis);

}  // namespace ferry::detail::lazy
