#include "codecs/shuffle.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/simd.hpp"

namespace ferry::detail {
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

using Wide = std::uint64_t __attribute__((vector_size(32)));
using WideBytes = std::uint8_t __attribute__((vector_size(32)));

// Eight rows have a matrix of 8 x 8 bits in each column of bytes. This loads `sizeof(Word)` columns and transposes
// their matrices, by swapping ever smaller squares across the diagonal.
template <class Word>
[[gnu::always_inline]] inline void load_transposed(std::array<Word, 8>& rows, const std::byte* first,
                                                   std::size_t row_bytes) {
#pragma GCC unroll 8
  for (std::size_t r = 0; r < 8; ++r) std::memcpy(&rows[r], first + (r * row_bytes), sizeof(Word));
#pragma GCC unroll 3
  for (unsigned side = 4; side > 0; side /= 2) {
    const auto mask =
        static_cast<std::conditional_t<sizeof(Word) == 1, std::uint8_t, std::uint64_t>>(~0ULL / ((1U << side) + 1));
#pragma GCC unroll 8
    for (unsigned r = 0; r < 8; ++r) {
      if ((r & side) != 0) continue;
      const Word moved = ((rows[r] >> side) ^ rows[r + side]) & mask;
      rows[r + side] ^= moved;
      rows[r] ^= moved << side;
    }
  }
}

// Calls `body(column, rows)` with the transposed rows of each group of columns.
template <class Body>
[[gnu::always_inline]] inline void for_transposed_columns(const std::byte* first, std::size_t row_bytes, Body body) {
  std::size_t column = 0;
  for (std::array<Wide, 8> rows; column + sizeof(Wide) <= row_bytes; column += sizeof(Wide)) {
    load_transposed(rows, first + column, row_bytes);
    body(column, rows);
  }
  for (std::array<std::uint8_t, 8> rows; column < row_bytes; ++column) {
    load_transposed(rows, first + column, row_bytes);
    body(column, rows);
  }
}

[[gnu::always_inline]] inline void store_by_columns(std::byte* to, const std::array<std::uint8_t, 8>& rows) {
  std::memcpy(to, rows.data(), 8);
}

// Three perfect shuffles. AVX2 does them within each half of a register, so the halves are stored apart.
[[gnu::always_inline]] inline void store_by_columns(std::byte* to, std::array<Wide, 8>& rows) {
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    const std::array<Wide, 8> before = rows;
#pragma GCC unroll 4
    for (std::size_t k = 0; k < 4; ++k) {
      const auto a = reinterpret_cast<WideBytes>(before[k]);
      const auto b = reinterpret_cast<WideBytes>(before[k + 4]);
      // clang-format off
      rows[2 * k] = reinterpret_cast<Wide>(__builtin_shufflevector(a, b,
          0, 32, 1, 33, 2, 34, 3, 35, 4, 36, 5, 37, 6, 38, 7, 39,
          16, 48, 17, 49, 18, 50, 19, 51, 20, 52, 21, 53, 22, 54, 23, 55));
      rows[(2 * k) + 1] = reinterpret_cast<Wide>(__builtin_shufflevector(a, b,
          8, 40, 9, 41, 10, 42, 11, 43, 12, 44, 13, 45, 14, 46, 15, 47,
          24, 56, 25, 57, 26, 58, 27, 59, 28, 60, 29, 61, 30, 62, 31, 63));
      // clang-format on
    }
  }
#pragma GCC unroll 4
  for (std::size_t k = 0; k < 8; k += 2) {
    const Wide low = __builtin_shufflevector(rows[k], rows[k + 1], 0, 1, 4, 5);
    const Wide high = __builtin_shufflevector(rows[k], rows[k + 1], 2, 3, 6, 7);
    std::memcpy(to + (16 * k), &low, sizeof low);
    std::memcpy(to + 128 + (16 * k), &high, sizeof high);
  }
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
    for_transposed_columns(to + at, count / 8, [&](std::size_t column, auto& rows) __attribute__((always_inline)) {
      for (std::size_t r = 0; r < 8; ++r) std::memcpy(to + at + (r * count / 8) + column, &rows[r], sizeof rows[r]);
    });
  }
}

FERRY_SIMD_CLONES void unshuffle_bits(std::byte* to, std::span<const std::byte> from, std::byte* work,
                                      std::size_t element_bytes) {
  const std::size_t count = from.size() / element_bytes;
  for (std::size_t at = 0; at < from.size(); at += count) {
    // The high bytes of a detector's counts are mostly all zero.
    if (from[at] == std::byte{} && std::memcmp(&from[at], &from[at + 1], count - 1) == 0) {
      std::memset(work + at, 0, count);
      continue;
    }
    for_transposed_columns(from.data() + at, count / 8,
                           [&](std::size_t column, auto& rows)
                               __attribute__((always_inline)) { store_by_columns(work + at + (8 * column), rows); });
  }
  regroup<true>(to, {work, from.size()}, element_bytes);
}

}  // namespace ferry::detail
