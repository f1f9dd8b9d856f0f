// What the host tells the kernels that decode chunks. It has checked every offset and length here against the buffers.
#pragma once

namespace ferry::decoding {

inline constexpr int kThreads = 128;
inline constexpr int kMaxAxes = 4;
inline constexpr unsigned kNoDamage = ~0U;

/// What the kernels tell the host.
struct Findings {
  unsigned damaged = kNoDamage;  // The lowest number of a chunk with a block that is no LZ4.
};

struct Block {
  unsigned from, stored_bytes;  // In the encoded data.
  unsigned to, bytes;           // In the buffer of whole chunks.
  unsigned chunk;
  unsigned is_plain;
};

enum Shuffle : unsigned { kNone, kBytes, kBits };

struct Chunk {
  unsigned at;  // In the buffer of whole chunks.
  unsigned elements, element_bytes, block_elements;
  Shuffle shuffle;
  // The part that the tile has: its first element in the chunk and in the tile, and its axes, the fastest first.
  unsigned from, to, count;
  unsigned lengths[kMaxAxes], from_strides[kMaxAxes], to_strides[kMaxAxes];
};

}  // namespace ferry::decoding
