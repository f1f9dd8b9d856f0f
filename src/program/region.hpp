#pragma once

#include "core/box.hpp"
#include "program/dims.hpp"

namespace ferry::detail {

/// As volume(), it stops at 2^60.
inline Index capped_product(Index a, Index b) {
  return static_cast<Index>(std::min(Integer{a} * b, Integer{1} << 60U));
}

/// A range along each of a program's dims. It lists only the few that it cuts, and has all of every other, so its cost
/// does not grow with the program. An empty one is everything.
class Region {
 public:
  Region() = default;
  /// From a box whose axes are all of the program's dims, as a sample's are.
  Region(const Box& box) {  // NOLINT(google-explicit-constructor): it means the same.
    for (DimId dim = 0; dim < box.size.size(); ++dim) ranges_.push_back({dim, box.start[dim], box.size[dim]});
  }

  void set(DimId dim, Index start, Index length) {
    const auto at = std::ranges::find(ranges_, dim, &Range::dim);
    (at == ranges_.end() ? ranges_.emplace_back() : *at) = {dim, start, length};
  }
  [[nodiscard]] Index start(DimId dim) const {
    const Range* range = find(dim);
    return range == nullptr ? 0 : range->start;
  }
  /// `size` is the dim's own.
  [[nodiscard]] Index length(DimId dim, Index size) const {
    const Range* range = find(dim);
    return range == nullptr ? size : range->length;
  }

 private:
  struct Range {
    DimId dim;
    Index start;
    Index length;
  };

  [[nodiscard]] const Range* find(DimId dim) const {
    for (const Range& range : ranges_) {
      if (range.dim == dim) return &range;
    }
    return nullptr;
  }

  std::vector<Range> ranges_;
};

}  // namespace ferry::detail
