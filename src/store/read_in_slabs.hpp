#pragma once

#include "io/slabs.hpp"
#include "io/source.hpp"

namespace ferry::detail {

/// Gives `take` a box in dense parts, of whole chunks. A tile on a card may be larger than the host's memory.
inline void read_in_slabs(const Source& source, const Box& box, const ReadContext& context,
                          const std::function<void(const Box&, const std::byte*)>& take) {
  constexpr std::size_t kSlabBytes = std::size_t{16} << 20U;
  const std::size_t width = size_of(source.info().type);
  const auto chunk_at = [&](std::size_t axis, Index index) { return source.chunk_at(axis, index); };
  for_each_slab(box, static_cast<Index>(kSlabBytes / width), chunk_at, [&](const Box& slab) {
    const Bytes data(slab.count() * width);
    source.read(slab, data.data(), context);
    take(slab, data.data());
  });
}

}  // namespace ferry::detail
