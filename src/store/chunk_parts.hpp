// A chunked output cannot be written by offset: a compressed chunk's size is not known beforehand. So each rank appends
// encoded chunks to a part file of its own, and at the end one rank moves them into the HDF5 file.
#pragma once

#include <atomic>

#include "store/output_file.hpp"

namespace ferry::detail {

class PartWriter {
 public:
  explicit PartWriter(const fs::path& path);

  /// Encodes one whole chunk of the file's dataset number `index`. Any thread may call it.
  void append(std::size_t index, const OutputDataset& dataset, Index chunk, std::span<const std::byte> data);
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] std::size_t bytes() const { return end_; }

 private:
  File file_;
  std::atomic<std::size_t> end_ = 0;
};

struct ChunkId {
  std::size_t dataset;
  Index chunk;
};

/// The chunks that none of the parts holds.
std::vector<ChunkId> missing_chunks(const std::vector<OutputDataset>& datasets, const std::vector<fs::path>& parts);

/// Throws unless the parts hold every chunk of every chunked dataset.
void move_chunks_in(const fs::path& file, const std::vector<OutputDataset>& datasets,
                    const std::vector<fs::path>& parts);

}  // namespace ferry::detail
