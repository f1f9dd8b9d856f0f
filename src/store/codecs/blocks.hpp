// The LZ4 and bitshuffle filters. Both store a chunk as its size (8 bytes), the size of a block (4), and for each block
// its stored size (4) and data, all big-endian.
#pragma once

#include "store/codecs/filters.hpp"

namespace ferry::detail {

std::size_t decode_lz4_blocks(const Filter& filter, ConstBytes from, std::span<std::byte> to);
/// With LZ4, with Zstandard, or with no compression and so no sizes.
std::size_t decode_bitshuffle(const Filter& filter, ConstBytes from, std::span<std::byte> to);
/// A level above 0 asks for LZ4HC.
std::size_t encode_bitshuffle_lz4(ConstBytes from, std::size_t element_bytes, int level, std::span<std::byte> to);

/// One Zstandard frame, which is also all of that filter's chunk.
std::size_t decode_zstd(ConstBytes from, std::span<std::byte> to);

}  // namespace ferry::detail
