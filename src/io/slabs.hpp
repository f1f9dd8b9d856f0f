#pragma once

#include "io/source.hpp"

namespace ferry::detail {

/// Gives the indices of an axis that must stay together with one of them.
using ChunkAt = std::function<IndexRange(std::size_t axis, Index index)>;

/// For chunks that start at multiples of `unit`, or for none if that is empty.
ChunkAt chunks_of(Shape unit);

/// Cuts a box between chunks, along its slowest axes, and visits the slabs in C order. One has more than `elements`
/// only if it lies within one chunk.
void for_each_slab(const Box& box, Index elements, const ChunkAt& chunk_at,
                   const std::function<void(const Box&)>& visit);

}  // namespace ferry::detail
