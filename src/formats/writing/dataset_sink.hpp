// Where an output's tiles go.
#pragma once

#include "core/bytes.hpp"
#include "core/dataset_info.hpp"
#include "core/grid.hpp"
#include "io/raw_array.hpp"
#include "io/sink.hpp"
#include "system/thread_pool.hpp"

namespace ferry::detail {

/// Straight to their place in the file.
class ContiguousSink final : public Sink {
 public:
  explicit ContiguousSink(RawArray array) : array_(std::move(array)) {}

  void write(Index /*tile*/, const Box& core, const std::byte* data, const Box& data_box) override {
    array_.write(core, data, data_box);
  }

 private:
  RawArray array_;
};

/// A chunk that one tile holds is encoded at once. The pieces of any other meet in a file that the ranks share, and
/// it is encoded at the end.
class ChunkedSink final : public Sink {
 public:
  /// Takes a chunk's number and its whole cell, on any thread.
  using Store = std::function<void(Index, std::span<const std::byte>)>;

  ChunkedSink(const DatasetInfo& info, Store store, const fs::path& pieces, int flags, ThreadPool& thread_pool)
      : info_(info),
        grid_(info.shape, info.chunk),
        store_(std::move(store)),
        pieces_(pieces, flags),
        thread_pool_(thread_pool) {}

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override;
  [[nodiscard]] Shape chunk() const override { return info_.chunk; }
  /// Once every rank has written all of its tiles.
  void encode_from_pieces(Index chunk);
  void sync() const { pieces_.sync(); }

 private:
  [[nodiscard]] std::size_t chunk_bytes() const {
    return static_cast<std::size_t>(volume(info_.chunk)) * size_of(info_.type);
  }
  [[nodiscard]] RawArray pieces_of(Index chunk) const;
  /// `fill` puts the chunk's elements into the buffer that holds its cell.
  void encode(Index chunk, const std::function<void(std::byte*, const Box&)>& fill);

  DatasetInfo info_;
  Grid grid_;
  Store store_;
  File pieces_;
  ThreadPool& thread_pool_;
};

}  // namespace ferry::detail
