// A netCDF variable along an unlimited dim must have chunks. If those are slabs of its C order and lie one after
// another, they are also one contiguous array, which ranks can write and read without knowing of them.
#pragma once

#include "core/box.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// Unfinished work lies as this says, so it must not change. `has_records` says whether the first axis is unlimited.
Shape slab_chunk(Shape shape, std::size_t element_bytes, bool has_records);

/// The array that whole chunks make. With slabs, it is longer than `shape` along one axis at most.
Box whole_chunks(Shape shape, const Shape& chunk);

/// A dataset whose slabs lie in a file, from `offset` on.
struct PlacedSlabs {
  std::string dataset;
  Shape shape;
  Shape chunk;
  std::size_t element_bytes;
  std::size_t offset;
};

/// Makes them the chunks of their datasets, which have none yet.
void index_slabs(const File& output, const std::vector<PlacedSlabs>& all);

}  // namespace ferry::detail
