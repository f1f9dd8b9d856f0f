#include "store/chunk_parts.hpp"

#include <fcntl.h>

#include <cstring>

#include "core/grid.hpp"
#include "store/codecs/filters.hpp"
#include "store/hdf5.hpp"

namespace ferry {
namespace {

/// It comes before each chunk's data.
struct ChunkHeader {
  std::size_t dataset;
  Index chunk;
  std::size_t bytes;
};

}  // namespace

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
  for (const fs::path& path : parts) {
    const File part(path, O_RDONLY);
    for (std::size_t at = 0, end = fs::file_size(path); at < end;) {
      ChunkHeader header{};
      part.read(&header, sizeof header, at);
      if (data.size() < header.bytes) data = Bytes(header.bytes);
      part.read(data.data(), header.bytes, at + sizeof header);
      at += sizeof header + header.bytes;
      const OutputDataset& dataset = datasets.at(header.dataset);
      if (!opened.contains(header.dataset))
        opened[header.dataset] = h5::Handle(H5Dopen2(output, dataset.name.c_str(), H5P_DEFAULT), doing);
      const Box cell = Grid(dataset.info.shape, dataset.info.chunk).cell(header.chunk);
      h5::check(H5Dwrite_chunk(opened[header.dataset], H5P_DEFAULT, 0, h5::to_sizes(cell.start).data(), header.bytes,
                               data.data()),
                doing);
      ++moved[header.dataset];
    }
    fs::remove(path);  // So that the disk need not hold everything twice.
  }
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    const DatasetInfo& info = datasets[i].info;
    if (!info.chunk.empty() && moved[i] != Grid(info.shape, info.chunk).count()) {
      fail("only {} chunks of '{}' reached the first rank; the output must be on a file system that all ranks share",
           moved[i], datasets[i].name);
    }
  }
  for (auto& entry : opened) entry.second.close(doing);
  output.close(doing);
  File(file, O_RDWR).sync();
}

}  // namespace ferry
