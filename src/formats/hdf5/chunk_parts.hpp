// A compressed chunk's size is not known beforehand. So each rank appends its chunks to the output, in room that it
// reserves, and lists them in a part file of its own. At the end one rank makes the HDF5 index from those lists.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "formats/hdf5/output_file.hpp"

namespace ferry::detail {

/// An entry of a part file.
struct PlacedChunk {
  ChunkId id;
  std::size_t offset;
  std::size_t bytes;
};

class PartWriter {
 public:
  /// Gives the offset of that many bytes of the output, which nobody else gets.
  using Reserve = std::function<std::size_t(std::size_t bytes)>;

  /// It gathers `batch_bytes` of small chunks before it writes them.
  PartWriter(const fs::path& path, const File& output, Reserve reserve, std::size_t batch_bytes);

  /// Encodes one whole chunk of the file's dataset number `index`. Any thread may call it.
  void append(std::size_t index, const OutputDataset& dataset, Index chunk, std::span<const std::byte> data);
  /// Writes the chunks that still wait. No thread may be appending.
  void flush();
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] std::size_t bytes() const { return end_; }

 private:
  struct Batch {
    std::vector<std::byte> data;
    std::vector<PlacedChunk> chunks;  // With offsets in `data`.
  };
  void write(std::span<const std::byte> data, std::vector<PlacedChunk> chunks);

  File file_;
  const File& output_;
  Reserve reserve_;
  std::size_t batch_bytes_;
  std::mutex mutex_;
  Batch waiting_;
  std::atomic<std::size_t> end_ = 0;
};

/// The chunks that none of the parts lists.
std::vector<ChunkId> missing_chunks(const std::vector<OutputDataset>& datasets, const std::vector<fs::path>& parts);

/// `end` is where the last chunk ends. Throws unless the parts list every chunk of every chunked dataset.
void index_chunks(const File& output, std::size_t end, const std::vector<OutputDataset>& datasets,
                  const std::vector<fs::path>& parts);

}  // namespace ferry::detail
