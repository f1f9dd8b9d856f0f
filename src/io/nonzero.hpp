#pragma once

#include "core/grid.hpp"
#include "io/source.hpp"

namespace ferry::detail {

/// The parts of a mask for which counts are kept. They follow each other in C order.
Grid slabs_of_mask(const Shape& shape);

/// How often a mask holds before each of its slabs. Copies share their memory.
class MaskCounts {
 public:
  /// `counts` has an int64 for each slab.
  explicit MaskCounts(const Source& counts);

  /// With one more, for the end.
  [[nodiscard]] const Shape& starts() const { return *starts_; }
  [[nodiscard]] std::shared_ptr<const Shape> shared_starts() const { return starts_; }
  [[nodiscard]] Index total() const { return starts_->back(); }

 private:
  std::shared_ptr<const Shape> starts_;
};

/// The places where a boolean `mask` holds, counted in C order, as int64.
SourcePtr nonzero(SourcePtr mask, const MaskCounts& counts);

}  // namespace ferry::detail
