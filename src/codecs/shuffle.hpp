// Regrouping elements so that they compress well. Each function is compiled for AVX2 too, and chosen at run time.
#pragma once

#include <cstddef>
#include <span>

namespace ferry::detail {

/// The first bytes of all elements, then the second bytes, and so on. Bytes after the last whole element stay.
void shuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t element_bytes);
void unshuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t element_bytes);

/// The same with bits, lowest first, for a multiple of eight elements. `work` is as large as the data.
void shuffle_bits(std::byte* to, std::span<const std::byte> from, std::byte* work, std::size_t element_bytes);
void unshuffle_bits(std::byte* to, std::span<const std::byte> from, std::byte* work, std::size_t element_bytes);

}  // namespace ferry::detail
