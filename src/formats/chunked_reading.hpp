#pragma once

#include "core/grid.hpp"
#include "io/source.hpp"

namespace ferry::detail {

/// Stands for one dataset in chunk caches.
std::size_t new_dataset_number();

/// Fills a buffer that holds a chunk's whole cell.
using ChunkDecoder = std::function<void(const Box& cell, std::byte* to)>;

/// Reads `box` of a dataset whose chunks are the cells of `grid`, on all threads and through the cache.
void read_chunks(std::size_t dataset, const Grid& grid, std::size_t element_bytes, const ChunkDecoder& decode,
                 const Box& box, std::byte* to, const ReadContext& context);

}  // namespace ferry::detail
