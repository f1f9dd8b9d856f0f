#pragma once

#include "core/box.hpp"
#include "core/dtype.hpp"

namespace ferry {

/// The most that a read holds beside its result to convert or gather elements, unless one chunk is more.
inline constexpr std::size_t kConversionBytes = std::size_t{2} << 20U;

/// What the planner needs to know about a stored dataset.
struct DatasetInfo {
  Shape shape;
  DType type = DType::kFloat32;
  Shape chunk;  ///< Empty unless it is stored in chunks.

  [[nodiscard]] std::size_t chunk_bytes() const {
    return chunk.empty() ? 0 : static_cast<std::size_t>(volume(chunk)) * size_of(type);
  }
};

}  // namespace ferry
