#include "formats/hdf5/chunk_parts.hpp"

#include <fcntl.h>

#include "codecs/filters.hpp"
#include "core/grid.hpp"
#include "formats/hdf5/chunk_index.hpp"

namespace ferry::detail {
namespace {

void for_each_chunk(const std::vector<fs::path>& parts, const std::function<void(const PlacedChunk&)>& visit) {
  std::vector<PlacedChunk> chunks;
  for (const fs::path& path : parts) {
    const File part(path, O_RDONLY);
    for (std::size_t at = 0, count = fs::file_size(path) / sizeof(PlacedChunk); at < count; at += chunks.size()) {
      chunks.resize(std::min<std::size_t>(count - at, 4096));
      part.read(chunks.data(), chunks.size() * sizeof(PlacedChunk), at * sizeof(PlacedChunk));
      for (const PlacedChunk& chunk : chunks) visit(chunk);
    }
  }
}

}  // namespace

PartWriter::PartWriter(const fs::path& path, const File& output, Reserve reserve, std::size_t batch_bytes)
    : file_(path, O_RDWR | O_CREAT | O_TRUNC),
      output_(output),
      reserve_(std::move(reserve)),
      batch_bytes_(batch_bytes) {}

void PartWriter::append(std::size_t index, const OutputDataset& dataset, Index chunk, std::span<const std::byte> data) {
  const Bytes room(encoded_bound(data.size()));
  const auto encoded = room.span().first(encode_chunk(dataset.compression, dataset.element_bytes(), data, room.span()));
  if (encoded.size() >= batch_bytes_ / 2) return write(encoded, {{{index, chunk}, 0, encoded.size()}});
  std::unique_lock lock(mutex_);
  const std::size_t dataset_bytes = static_cast<std::size_t>(volume(dataset.info.shape)) * dataset.element_bytes();
  waiting_.data.reserve(std::min(batch_bytes_ / 2 * 3, dataset_bytes));
  waiting_.chunks.push_back({{index, chunk}, waiting_.data.size(), encoded.size()});
  waiting_.data.insert(waiting_.data.end(), encoded.begin(), encoded.end());
  if (waiting_.data.size() + (waiting_.chunks.size() * sizeof(PlacedChunk)) < batch_bytes_) return;
  Batch full = std::exchange(waiting_, {});
  lock.unlock();
  write(full.data, std::move(full.chunks));
}

void PartWriter::flush() {
  Batch rest = std::exchange(waiting_, {});
  if (!rest.chunks.empty()) write(rest.data, std::move(rest.chunks));
}

void PartWriter::write(std::span<const std::byte> data, std::vector<PlacedChunk> chunks) {
  const std::size_t start = reserve_(data.size());
  output_.write(data.data(), data.size(), start);
  for (PlacedChunk& chunk : chunks) chunk.offset += start;
  const std::size_t bytes = chunks.size() * sizeof(PlacedChunk);
  file_.write(chunks.data(), bytes, end_.fetch_add(bytes));
}

std::vector<ChunkId> missing_chunks(const std::vector<OutputDataset>& datasets, const std::vector<fs::path>& parts) {
  std::vector<std::vector<bool>> held;
  for (const OutputDataset& dataset : datasets)
    held.emplace_back(dataset.info.chunk.empty() ? 0 : Grid(dataset.info.shape, dataset.info.chunk).count());
  for_each_chunk(parts, [&](const PlacedChunk& placed) {
    held.at(placed.id.dataset).at(static_cast<std::size_t>(placed.id.chunk)) = true;
  });
  std::vector<ChunkId> missing;
  for (std::size_t dataset = 0; dataset < held.size(); ++dataset) {
    for (std::size_t chunk = 0; chunk < held[dataset].size(); ++chunk) {
      if (!held[dataset][chunk]) missing.push_back({dataset, static_cast<Index>(chunk)});
    }
  }
  return missing;
}

void index_chunks(const File& output, std::size_t end, const std::vector<OutputDataset>& datasets,
                  const std::vector<fs::path>& parts) {
  const h5::Lock lock;
  h5::ChunkIndex index(output, end);
  std::map<std::size_t, h5::Handle> opened;
  std::vector<Index> counts(datasets.size());
  for_each_chunk(parts, [&](const PlacedChunk& placed) {
    const OutputDataset& dataset = datasets.at(placed.id.dataset);
    if (!opened.contains(placed.id.dataset)) opened[placed.id.dataset] = index.open(dataset.name);
    const Box cell = Grid(dataset.info.shape, dataset.info.chunk).cell(placed.id.chunk);
    index.add(opened[placed.id.dataset], cell.start, placed.offset, placed.bytes);
    ++counts[placed.id.dataset];
  });
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    const DatasetInfo& info = datasets[i].info;
    if (!info.chunk.empty() && counts[i] != Grid(info.shape, info.chunk).count()) {
      fail("only {} chunks of '{}' reached the first rank; the output must be on a file system that all ranks share",
           counts[i], datasets[i].name);
    }
  }
  for (auto& entry : opened) entry.second.close(fmt::format("write '{}'", output.path().string()));
  index.close();
}

}  // namespace ferry::detail
