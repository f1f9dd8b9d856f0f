// The LZ4 and bitshuffle filters. Both store a chunk as its size (8 bytes), the size of a block (4), and for each block
// its stored size (4) and data, all big-endian.
#pragma once

#include "codecs/filters.hpp"

namespace ferry::detail {

std::size_t decode_lz4_blocks(const Filter& filter, ConstBytes from, std::span<std::byte> to);
/// With LZ4, with Zstandard, or with no compression and so no sizes.
std::size_t decode_bitshuffle(const Filter& filter, ConstBytes from, std::span<std::byte> to);
/// A level above 0 asks for LZ4HC.
std::size_t encode_bitshuffle_lz4(ConstBytes from, std::size_t element_bytes, int level, std::span<std::byte> to);

/// A chunk in blocks of LZ4, each of which can be decoded by itself.
struct Lz4Chunk {
  enum class Shuffle { kNone, kBytes, kBits };
  struct Block {
    std::size_t from;
    std::size_t stored_bytes;
    std::size_t bytes;
    bool is_plain;  ///< Whether it is stored as it is.
  };
  Shuffle shuffle = Shuffle::kNone;
  std::size_t block_bytes = 0;  ///< Bits are shuffled within each block, and bytes within the chunk.
  std::vector<Block> blocks;    ///< In order, and without gaps.
};

/// Whether that is all that the filters do to elements of this size.
bool is_lz4(const Filters& pipeline, std::size_t element_bytes);
/// Throws unless the sizes that the chunk states fit it, and add up to `bytes`.
Lz4Chunk list_lz4_blocks(const Filters& pipeline, ConstBytes stored, std::size_t bytes);

/// One Zstandard frame, which is also all of that filter's chunk.
std::size_t decode_zstd(ConstBytes from, std::span<std::byte> to);

}  // namespace ferry::detail
