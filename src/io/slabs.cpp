#include "io/slabs.hpp"

namespace ferry::detail {
namespace {

void cut_from(std::size_t axis, const Box& box, Index elements, const ChunkAt& chunk_at,
              const std::function<void(const Box&)>& visit) {
  if (volume(box.size) <= elements || axis == box.size.size()) return visit(box);
  const Index length = elements / (volume(box.size) / box.size[axis]);
  const Index end = box.start[axis] + box.size[axis];
  Box slab = box;
  for (Index& start = slab.start[axis]; start < end; start += slab.size[axis]) {
    Index cut = start + length >= end ? end : chunk_at(axis, start + length).first;
    if (cut <= start) cut = std::clamp(chunk_at(axis, start).end, start + 1, end);
    slab.size[axis] = cut - start;
    cut_from(axis + 1, slab, elements, chunk_at, visit);
  }
}

}  // namespace

ChunkAt chunks_of(Shape unit) {
  return [unit = std::move(unit)](std::size_t axis, Index index) {
    const Index length = unit.empty() ? 1 : std::max<Index>(unit[axis], 1);
    return IndexRange{index / length * length, ((index / length) + 1) * length};
  };
}

void for_each_slab(const Box& box, Index elements, const ChunkAt& chunk_at,
                   const std::function<void(const Box&)>& visit) {
  if (!box.empty()) cut_from(0, box, std::max<Index>(elements, 1), chunk_at, visit);
}

}  // namespace ferry::detail
