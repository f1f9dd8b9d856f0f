#include "formats/hdf5/netcdf_records.hpp"

#include <fcntl.h>

#include "core/grid.hpp"
#include "formats/hdf5/netcdf_schema.hpp"
#include "formats/hdf5/slab_chunks.hpp"
#include "io/raw_array.hpp"

namespace ferry::detail {
namespace {

Bytes fill_values_of(const OutputDataset& dataset, const Box& box) {
  const DType type = dataset.info.type;
  Bytes data(box.count() * size_of(type));
  fill_elements(data.data(), box.count(), netcdf_fill(type, dataset.attributes).value_or(Element{}), size_of(type));
  return data;
}

std::optional<std::size_t> overhung_unlimited_axis(const OutputDataset& dataset, const Box& box) {
  for (std::size_t axis = 0; axis < box.size.size(); ++axis) {
    if (box.start[axis] + box.size[axis] > dataset.info.shape[axis] && is_unlimited(dataset, axis)) return axis;
  }
  return std::nullopt;
}

void fill_overhang(const OutputDataset& dataset, const Shape& chunk, const RawArray& room) {
  const auto axis = overhung_unlimited_axis(dataset, room.box);
  if (!axis) return;
  Box beyond = room.box;
  beyond.start[*axis] = dataset.info.shape[*axis];
  beyond.size[*axis] -= beyond.start[*axis];
  const Grid grid(room.box.size, chunk);
  for (const Index number : grid.touching(beyond)) {
    const Box part = intersect(grid.cell(number), beyond);
    room.write(part, fill_values_of(dataset, part).data(), part);
  }
}

}  // namespace

Shape slabs_of(const OutputDataset& dataset) {
  for (std::size_t axis = 0; axis < dataset.dims.size() && dataset.info.chunk.empty(); ++axis) {
    if (is_unlimited(dataset, axis)) return slab_chunk(dataset.info.shape, size_of(dataset.info.type), axis == 0);
  }
  return {};
}

void add_room_for_slabs(const fs::path& path, const std::vector<OutputDataset>& datasets, CreatedOutput& created) {
  const File file(path, O_RDWR);
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    const DatasetInfo& info = datasets[i].info;
    const Shape chunk = slabs_of(datasets[i]);
    if (chunk.empty() || volume(info.shape) == 0) continue;
    const auto offset = static_cast<std::size_t>(round_up(static_cast<Index>(file.size()), 4096));
    const RawArray room{file, offset, whole_chunks(info.shape, chunk), size_of(info.type)};
    created.offsets[i] = offset;
    created.bulk[offset] = room.box.count() * room.element_bytes;
    file.truncate(offset + created.bulk[offset]);
    fill_overhang(datasets[i], chunk, room);
  }
}

Bytes with_filled_overhang(const OutputDataset& dataset, Index chunk, std::span<const std::byte> data) {
  const Grid grid(dataset.info.shape, dataset.info.chunk);
  const Box cell = grid.cell(chunk);
  if (!overhung_unlimited_axis(dataset, cell)) return {};
  Bytes filled = fill_values_of(dataset, cell);
  copy_runs(filled.data(), data.data(), Runs(grid.clipped_cell(chunk), cell, cell, size_of(dataset.info.type)));
  return filled;
}

}  // namespace ferry::detail
