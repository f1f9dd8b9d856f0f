// Samples that do not fill whole bytes.
#pragma once

#include "core/box.hpp"

namespace ferry::detail::tiff {

/// Samples of 1 to 15 bits. Whatever the file's byte order, the highest bit is first, and each row starts at a byte.
struct PackedSamples {
  Index bits = 1;
  DType type = DType::kBool;  ///< The narrowest that holds them.
  Index rows = 0;
  Index columns = 0;
  Index per_pixel = 1;
  bool are_differences = false;  ///< Whether each is stored as its difference from the pixel to its left.

  [[nodiscard]] Index row_bytes() const { return ceil_div(columns * per_pixel * bits, 8); }
  /// Turns them into elements of `type` in place. `data` has room for those.
  void widen(std::byte* data) const;
};

}  // namespace ferry::detail::tiff
