// Decodes LZ4 and bitshuffle-LZ4 chunks on a GPU: first the blocks of whole chunks, and then a tile's part of those.
#pragma once

#include "ferry/decode_tables.h"

namespace ferry::decoding {

/// A length of 15 goes on in further bytes. False if those run out, or it outgrows `most`.
inline bool extend(unsigned& length, unsigned most, const unsigned char* from, unsigned& at, unsigned end) {
  for (unsigned more = length == 15 ? 255 : 0; more == 255 && length <= most; length += more) {
    if (at == end) return false;
    more = from[at++];
  }
  return length <= most;
}

/// One block in the LZ4 block format. All lanes of a warp parse it alike, and share the copying. No length or offset in
/// the data is used before it has been checked.
inline bool inflate(unsigned char* to, unsigned bytes, const unsigned char* from, unsigned end, unsigned lane) {
  for (unsigned at = 0, done = 0; at < end;) {
    const unsigned token = from[at++];
    unsigned literals = token >> 4;
    if (!extend(literals, bytes - done, from, at, end) || literals > end - at) return false;
    for (unsigned i = lane; i < literals; i += 32) to[done + i] = from[at + i];
    at += literals;
    done += literals;
    if (at == end) return done == bytes;

    // The last match starts at least 12 bytes before the end, and the last 5 bytes are literals.
    if (end - at < 2 || bytes - done < 12) return false;
    const unsigned distance = from[at] | from[at + 1] << 8;
    at += 2;
    unsigned length = token & 15;
    if (!extend(length, bytes - done - 9, from, at, end) || distance == 0 || distance > done) return false;
    length += 4;
    __syncwarp();
    // A match that overlaps itself repeats the bytes before it, so no lane reads what this match writes.
    const unsigned char* earlier = to + done - distance;
    for (unsigned i = lane; i < length; i += 32) to[done + i] = earlier[distance < length ? i % distance : i];
    done += length;
  }
  return false;
}

/// Byte number `k` of the chunk's element number `index`.
inline unsigned byte_of(const unsigned char* data, const Chunk& chunk, unsigned index, unsigned k) {
  if (chunk.shuffle == kBytes) return data[k * chunk.elements + index];
  const unsigned shuffled = chunk.elements / 8 * 8;
  if (chunk.shuffle == kNone || index >= shuffled) return data[index * chunk.element_bytes + k];
  // A block has a row for each bit of an element, with that bit of all its elements.
  const unsigned first = index / chunk.block_elements * chunk.block_elements;
  const unsigned row_bytes = min(chunk.block_elements, shuffled - first) / 8;
  const unsigned char* column = data + first * chunk.element_bytes + 8 * k * row_bytes + (index - first) / 8;
  unsigned value = 0;
#pragma unroll
  for (unsigned bit = 0; bit < 8; ++bit) value |= (column[bit * row_bytes] >> index % 8 & 1) << bit;
  return value;
}

inline void store(void* tile, unsigned at, unsigned bytes, unsigned long long bits) {
  if (bytes == 1) static_cast<unsigned char*>(tile)[at] = static_cast<unsigned char>(bits);
  if (bytes == 2) static_cast<unsigned short*>(tile)[at] = static_cast<unsigned short>(bits);
  if (bytes == 4) static_cast<unsigned*>(tile)[at] = static_cast<unsigned>(bits);
  if (bytes == 8) static_cast<unsigned long long*>(tile)[at] = bits;
}

/// A warp for each block.
__global__ void __launch_bounds__(kThreads) inflate_blocks(unsigned char* chunks, const unsigned char* encoded,
                                                           const void* table, unsigned count, void* findings) {
  const unsigned number = blockIdx.x * (kThreads / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (number >= count) return;
  const Block block = static_cast<const Block*>(table)[number];
  if (block.is_plain) {
    for (unsigned i = lane; i < block.bytes; i += 32) chunks[block.to + i] = encoded[block.from + i];
  } else if (!inflate(chunks + block.to, block.bytes, encoded + block.from, block.stored_bytes, lane) && lane == 0) {
    atomicMin(&static_cast<Findings*>(findings)->damaged, block.chunk);
  }
}

/// Chunks along y, and their elements along x.
__global__ void __launch_bounds__(kThreads)
    place_elements(void* tile, const unsigned char* chunks, const void* table, unsigned count) {
  for (unsigned number = blockIdx.y; number < count; number += gridDim.y) {
    const Chunk chunk = static_cast<const Chunk*>(table)[number];
    for (unsigned element = blockIdx.x * kThreads + threadIdx.x; element < chunk.count;
         element += gridDim.x * kThreads) {
      unsigned from = chunk.from, to = chunk.to, rest = element;
#pragma unroll
      for (int axis = 0; axis < kMaxAxes; ++axis) {
        if (rest == 0) break;
        from += rest % chunk.lengths[axis] * chunk.from_strides[axis];
        to += rest % chunk.lengths[axis] * chunk.to_strides[axis];
        rest /= chunk.lengths[axis];
      }
      // A complex128 is two words.
      const unsigned words = (chunk.element_bytes + 7) / 8, word_bytes = chunk.element_bytes / words;
      for (unsigned word = 0; word < words; ++word) {
        unsigned long long bits = 0;
        for (unsigned k = 0; k < word_bytes; ++k)
          bits |= 1ULL * byte_of(chunks + chunk.at, chunk, from, 8 * word + k) << 8 * k;
        store(tile, to * words + word, word_bytes, bits);
      }
    }
  }
}

}  // namespace ferry::decoding
