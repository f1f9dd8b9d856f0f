#include "formats/hdf5/slab_chunks.hpp"

#include "core/grid.hpp"
#include "formats/hdf5/chunk_index.hpp"

namespace ferry::detail {
namespace {

// In bytes. The least is that of libnetcdf's own chunks for a series, and keeps a short file fit for appending.
constexpr Index kLeastSlab = 4096;
constexpr Index kUsualSlab = Index{1} << 20U;
constexpr Index kLargestSlab = Index{4} << 20U;

}  // namespace

Shape slab_chunk(Shape shape, std::size_t element_bytes, bool has_records) {
  for (Index& length : shape) length = std::max<Index>(length, 1);
  const auto width = static_cast<Index>(element_bytes);
  Shape chunk = shape;
  std::size_t axis = 0;
  for (chunk[0] = 1; axis + 1 < chunk.size() && volume(chunk) > kLargestSlab / width;) chunk[++axis] = 1;
  const Index row_bytes = volume(chunk) * width;
  const Index fewest = ceil_div(shape[axis], std::max<Index>(1, (axis == 0 ? kUsualSlab : kLargestSlab) / row_bytes));
  // An overhang along a later axis would leave a gap after each record, so more pieces are better if they are even.
  Index pieces = fewest;
  while (axis > 0 && pieces <= 16 * fewest && shape[axis] % pieces != 0) ++pieces;
  chunk[axis] = ceil_div(shape[axis], pieces <= 16 * fewest ? pieces : fewest);
  if (axis == 0 && has_records) chunk[0] = std::max(chunk[0], kLeastSlab / row_bytes);
  return chunk;
}

Box whole_chunks(Shape shape, const Shape& chunk) {
  for (std::size_t i = 0; i < chunk.size(); ++i) shape[i] = round_up(shape[i], chunk[i]);
  return Box::whole(shape);
}

void index_slabs(const File& output, const std::vector<PlacedSlabs>& all) {
  if (all.empty()) return;
  const h5::Lock lock;
  h5::ChunkIndex index(output, output.size());
  for (const PlacedSlabs& slabs : all) {
    h5::Handle dataset = index.open(slabs.dataset);
    const Grid grid(slabs.shape, slabs.chunk);
    const std::size_t bytes = static_cast<std::size_t>(volume(slabs.chunk)) * slabs.element_bytes;
    for (Index i = 0; i < grid.count(); ++i)
      index.add(dataset, grid.cell(i).start, slabs.offset + (static_cast<std::size_t>(i) * bytes), bytes);
    dataset.close(fmt::format("write '{}'", output.path().string()));
  }
  index.close();
}

}  // namespace ferry::detail
