#pragma once

#include <cstddef>

#include "core/dtype.hpp"

namespace ferry::detail {

/// Converts `count` elements as NumPy's `astype` does. The ranges do not overlap.
void convert(std::byte* to, DType to_type, const std::byte* from, DType from_type, std::size_t count);

/// Reverses the byte order of `count` elements in place; each half of a complex number by itself.
void swap_bytes(std::byte* data, DType type, std::size_t count);

}  // namespace ferry::detail
