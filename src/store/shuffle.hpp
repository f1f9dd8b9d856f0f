// HDF5's shuffle filter: the first bytes of all elements, then the second bytes, and so on.
#pragma once

#include <cstddef>
#include <span>

namespace ferry {

/// Bytes after the last whole element are copied as they are.
void unshuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t element_bytes);

}  // namespace ferry
