#include "store/chunk_parts.hpp"

#include <fcntl.h>

#include <cstring>

#include "core/grid.hpp"
#include "store/codecs/filters.hpp"
#include "store/hdf5.hpp"

namespace ferry::detail {
namespace {

/// It comes before each chunk's data.
struct ChunkHeader {
  std::size_t dataset;
  Index chunk;
  std::size_t bytes;
};

// Calls `visit` with each chunk's header, its part, and where its data starts there.
void for_each_chunk(const std::vector<fs::path>& parts,
                    const std::function<void(const ChunkHeader&, const File&, std::size_t)>& visit) {
  for (const fs::path& path : parts) {
    const File part(path, O_RDONLY);
    ChunkHeader header{};
    for (std::size_t at = 0, end = fs::file_size(path); at < end; at += sizeof header + header.bytes) {
      part.read(&header, sizeof header, at);
      visit(header, part, at + sizeof header);
    }
  }
}

}  // namespace

std::vector<ChunkId> missing_chunks(const std::vector<OutputDataset>& datasets, const std::vector<fs::path>& parts) {
  std::vector<std::vector<bool>> held;
  for (const OutputDataset& dataset : datasets)
    held.emplace_back(dataset.info.chunk.empty() ? 0 : Grid(dataset.info.shape, dataset.info.chunk).count());
  for_each_chunk(parts, [&](const ChunkHeader& header, const File&, std::size_t) {
    held.at(header.dataset).at(static_cast<std::size_t>(header.chunk)) = true;
  });
  std::vector<ChunkId> missing;
  for (std::size_t dataset = 0; dataset < held.size(); ++dataset) {
    for (std::size_t chunk = 0; chunk < held[dataset].size(); ++chunk) {
      if (!held[dataset][chunk]) missing.push_back({dataset, static_cast<Index>(chunk)});
    }
  }
  return missing;
}

PartWriter::PartWriter(const fs::path& path) : file_(path, O_RDWR | O_CREAT | O_TRUNC) {}

void PartWriter::append(std::size_t index, const OutputDataset& dataset, Index chunk, std::span<const std::byte> data) {
  const Bytes record(sizeof(ChunkHeader) + encoded_bound(data.size()));
  const ChunkHeader header{
      index, chunk,
      encode_chunk(dataset.compression, dataset.element_bytes(), data, record.span().subspan(sizeof header))};
  std::memcpy(record.data(), &header, sizeof header);
  file_.write(record.data(), sizeof header + header.bytes, end_.fetch_add(sizeof header + header.bytes));
}

void move_chunks_in(const fs::path& file, const std::vector<OutputDataset>& datasets,
                    const std::vector<fs::path>& parts) {
  const std::string doing = fmt::format("write '{}'", file.string());
  const h5::Lock lock;
  h5::Handle output(H5Fopen(file.c_str(), H5F_ACC_RDWR, h5::access_properties()), doing);
  std::map<std::size_t, h5::Handle> opened;
  std::vector<Index> moved(datasets.size());
  Bytes data;
  for_each_chunk(parts, [&](const ChunkHeader& header, const File& part, std::size_t at) {
    if (data.size() < header.bytes) data = Bytes(header.bytes);
    part.read(data.data(), header.bytes, at);
    const OutputDataset& dataset = datasets.at(header.dataset);
    if (!opened.contains(header.dataset))
      opened[header.dataset] = h5::Handle(H5Dopen2(output, dataset.name.c_str(), H5P_DEFAULT), doing);
    const Box cell = Grid(dataset.info.shape, dataset.info.chunk).cell(header.chunk);
    h5::check(H5Dwrite_chunk(opened[header.dataset], H5P_DEFAULT, 0, h5::to_sizes(cell.start).data(), header.bytes,
                             data.data()),
              doing);
    ++moved[header.dataset];
  });
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    const DatasetInfo& info = datasets[i].info;
    if (!info.chunk.empty() && moved[i] != Grid(info.shape, info.chunk).count()) {
      fail("only {} chunks of '{}' reached the first rank; the output must be on a file system that all ranks share",
           moved[i], datasets[i].name);
    }
  }
  for (auto& entry : opened) entry.second.close(doing);
  output.close(doing);
}

}  // namespace ferry::detail
