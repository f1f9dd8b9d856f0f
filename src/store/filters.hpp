// The HDF5 filters that ferry undoes itself, on any thread and without libhdf5's lock.
#pragma once

#include <span>
#include <vector>

#include "core/bytes.hpp"

namespace ferry {

struct Filter {
  int id = 0;
  std::vector<unsigned> options;
};

/// In the order in which they were applied.
using Pipeline = std::vector<Filter>;

bool can_decode(const Pipeline& pipeline);

/// Undoes the filters whose bit in `skipped` is clear. Throws unless that gives exactly the size of `to`.
void decode_chunk(const Pipeline& pipeline, unsigned skipped, std::span<const std::byte> stored,
                  std::span<std::byte> to);

}  // namespace ferry
