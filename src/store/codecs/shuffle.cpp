#include "store/codecs/shuffle.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "core/simd.hpp"

namespace ferry {
namespace {

template <bool kInterleave>
[[gnu::always_inline]] inline void move_bytes(std::byte* __restrict to, const std::byte* __restrict from,
                                              std::size_t count, std::size_t width) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t k = 0; k < width; ++k) {
      const std::size_t packed = (i * width) + k;
      const std::size_t planar = (k * count) + i;
      to[kInterleave ? packed : planar] = from[kInterleave ? planar : packed];
    }
  }
}

// The compiler vectorises the loop for each width that it knows.
template <bool kInterleave>
[[gnu::always_inline]] inline void regroup(std::byte* to, std::span<const std::byte> from, std::size_t width) {
  const std::size_t count = width == 1 ? 0 : from.size() / width;
  if (width == 2) {
    move_bytes<kInterleave>(to, from.data(), count, 2);
  } else if (width == 4) {
    move_bytes<kInterleave>(to, from.data(), count, 4);
  } else if (width == 8) {
    move_bytes<kInterleave>(to, from.data(), count, 8);
  } else {
    move_bytes<kInterleave>(to, from.data(), count, width);
  }
  std::copy(from.begin() + static_cast<std::ptrdiff_t>(count * width), from.end(), to + (count * width));
}

// Eight rows have a matrix of 8 x 8 bits in each column of bytes. This transposes those in `sizeof(Word)` columns,
// by swapping ever smaller squares across the diagonal.
template <class Word>
[[gnu::always_inline]] inline void transpose_columns(std::byte* first, std::size_t row_bytes) {
  std::array<Word, 8> rows;
  for (std::size_t r = 0; r < 8; ++r) std::memcpy(&rows[r], first + (r * row_bytes), sizeof(Word));
#pragma GCC unroll 3
  for (const auto& [side, pattern] : {std::pair{4U, 0x0f}, {2U, 0x33}, {1U, 0x55}}) {
    Word mask;
    std::memset(&mask, pattern, sizeof mask);
#pragma GCC unroll 8
    for (unsigned r = 0; r < 8; ++r) {
      if ((r & side) != 0) continue;
      const Word moved = ((rows[r] >> side) ^ rows[r + side]) & mask;
      rows[r + side] ^= moved;
      rows[r] ^= moved << side;
    }
  }
  for (std::size_t r = 0; r < 8; ++r) std::memcpy(first + (r * row_bytes), &rows[r], sizeof(Word));
}

[[gnu::always_inline]] inline void transpose_bits(std::byte* rows, std::size_t row_bytes) {
  using Wide = std::uint64_t __attribute__((vector_size(32)));
  std::size_t column = 0;
  for (; column + sizeof(Wide) <= row_bytes; column += sizeof(Wide)) transpose_columns<Wide>(rows + column, row_bytes);
  for (; column < row_bytes; ++column) transpose_columns<std::uint8_t>(rows + column, row_bytes);
}

}  // namespace

FERRY_SIMD_CLONES void shuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t element_bytes) {
  regroup<false>(to, from, element_bytes);
}

FERRY_SIMD_CLONES void unshuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t element_bytes) {
  regroup<true>(to, from, element_bytes);
}

// Each plane of bytes is dealt into eight rows, whose bits are then transposed.
FERRY_SIMD_CLONES void shuffle_bits(std::byte* to, std::span<const std::byte> from, std::byte* work,
                                    std::size_t element_bytes) {
  const std::size_t count = from.size() / element_bytes;
  regroup<false>(work, from, element_bytes);
  for (std::size_t at = 0; at < from.size(); at += count) {
    move_bytes<false>(to + at, work + at, count / 8, 8);
    transpose_bits(to + at, count / 8);
  }
}

FERRY_SIMD_CLONES void unshuffle_bits(std::byte* to, std::span<std::byte> from, std::byte* work,
                                      std::size_t element_bytes) {
  const std::size_t count = from.size() / element_bytes;
  for (std::size_t at = 0; at < from.size(); at += count) {
    transpose_bits(from.data() + at, count / 8);
    move_bytes<true>(work + at, from.data() + at, count / 8, 8);
  }
  regroup<true>(to, {work, from.size()}, element_bytes);
}

}  // namespace ferry
