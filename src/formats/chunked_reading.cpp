#include "formats/chunked_reading.hpp"

#include <algorithm>
#include <atomic>

namespace ferry::detail {
namespace {

// Neighbouring tiles want the same chunks in the same order. If each waited for the other's, one would decode at a
// time.
class PendingCopies {
 public:
  explicit PendingCopies(std::byte* to) : to_(to) {}

  /// Also makes every copy whose chunk is ready, so that few chunks are held.
  void add(ChunkCache::Chunk chunk, const Runs& runs) {
    std::vector<Copy> ready;
    {
      const std::lock_guard lock(mutex_);
      copies_.push_back({std::move(chunk), runs});
      const auto first = std::partition(copies_.begin(), copies_.end(), [](const Copy& copy) {
        return copy.chunk.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
      });
      std::move(first, copies_.end(), std::back_inserter(ready));
      copies_.erase(first, copies_.end());
    }
    make(ready);
  }

  void finish() const { make(copies_); }

 private:
  struct Copy {
    ChunkCache::Chunk chunk;
    Runs runs;
  };

  void make(const std::vector<Copy>& copies) const {
    for (const Copy& copy : copies) copy_runs(to_, copy.chunk.get().get(), copy.runs);
  }

  std::byte* to_;
  std::mutex mutex_;
  std::vector<Copy> copies_;
};

}  // namespace

std::size_t new_dataset_number() {
  static std::atomic<std::size_t> next;
  return next++;
}

void read_chunks(std::size_t dataset, const Grid& grid, std::size_t element_bytes, const ChunkDecoder& decode,
                 const Box& box, std::byte* to, const ReadContext& context) {
  const std::vector<Index> numbers = grid.touching(box);
  PendingCopies copies(to);
  context.thread_pool.for_each(numbers.size(), [&](std::size_t i) {
    const Box cell = grid.cell(numbers[i]);
    const std::size_t bytes = cell.count() * element_bytes;
    const Runs runs(intersect(cell, box), box, cell, element_bytes);
    if (context.chunks.can_hold(bytes)) {
      copies.add(context.chunks.request({dataset, numbers[i]}, bytes, [&](std::byte* room) { decode(cell, room); }),
                 runs);
    } else if (runs.bytes == bytes) {
      decode(cell, to + runs.to);
    } else {
      const Bytes decoded(bytes);
      decode(cell, decoded.data());
      copy_runs(to, decoded.data(), runs);
    }
  });
  copies.finish();
}

}  // namespace ferry::detail
