// A checksum that any number of threads and ranks can add up while they write, in any pieces and any order.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include "io/sink.hpp"
#include "io/source.hpp"
#include "system/cancel_token.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// The sum of a sequence's 32-bit words, each times a key of its position. That of a whole is the sum of its pieces'.
using Checksum = std::uint64_t;

/// Of a piece that starts `position` bytes into its sequence.
Checksum checksum_of(std::span<const std::byte> piece, std::size_t position);
inline Checksum checksum_of(std::string_view piece, std::size_t position) {
  return checksum_of(std::as_bytes(std::span(piece)), position);
}

/// What reading a whole output may use.
struct ReadingContext {
  ThreadPool& thread_pool;
  CancelToken cancel;
};

/// Of an array's bytes in C order.
Checksum checksum_of(const Source& source, const ReadingContext& context);
/// Of a file from `offset` to its end, which is at `position` in its sequence.
Checksum checksum_of(const File& file, std::size_t offset, std::size_t position, const ReadingContext& context);

/// Adds up the checksum of an array on its way to another sink.
class SummingSink final : public Sink {
 public:
  SummingSink(Sink& next, const DatasetInfo& info)
      : next_(next), whole_(Box::whole(info.shape)), element_bytes_(size_of(info.type)) {}

  void write(Index tile, const Box& core, const std::byte* data, const Box& data_box) override;
  [[nodiscard]] Shape chunk() const override { return next_.chunk(); }
  /// Of what has been written since the last call.
  Checksum take() { return sum_.exchange(0); }

 private:
  Sink& next_;
  Box whole_;
  std::size_t element_bytes_;
  std::atomic<Checksum> sum_ = 0;
};

}  // namespace ferry::detail
