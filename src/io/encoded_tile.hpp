// What a GPU is given to decode.
#pragma once

#include <span>
#include <vector>
#include "codecs/blocks.hpp"
#include "core/dataset_info.hpp"

namespace ferry::detail {

/// Where a box's elements go in a tile, in elements: the first one's position, and the step along each axis.
struct Placement {
  Index offset = 0;
  Shape strides;

  /// Of the buffer that holds `box`.
  static Placement dense(const Box& box) {
    Placement placement{0, Shape(box.size.size(), 1)};
    for (std::size_t i = box.size.size(); i-- > 1;) placement.strides[i - 1] = placement.strides[i] * box.size[i];
    return placement;
  }
  /// Of `part` of `box`, which this one places.
  [[nodiscard]] Placement of(const Box& part, const Box& box) const {
    Placement placement = *this;
    for (std::size_t i = 0; i < strides.size(); ++i) placement.offset += (part.start[i] - box.start[i]) * strides[i];
    return placement;
  }
};

struct EncodedChunk {
  std::string name;  ///< `the chunk [0:1, 0:512] of '/data' in 'in.h5'`.
  DType type = DType::kUint8;
  Box cell;
  Box part;  ///< What the tile has of it.
  Placement placement;
  std::size_t at = 0;  ///< In the tile's room.
  Lz4Chunk blocks;
};

/// The chunks of a tile, as they are stored.
struct EncodedTile {
  std::span<std::byte> room;
  std::size_t decoded_room = 0;  ///< The most that the chunks may hold, whole.
  std::size_t bytes = 0;
  std::size_t decoded_bytes = 0;
  std::vector<EncodedChunk> chunks;
};

}  // namespace ferry::detail
