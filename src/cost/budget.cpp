#include "cost/budget.hpp"

#include <algorithm>
#include <bit>

namespace ferry::detail {
namespace {

// One part is for buffers, and the other for decoded chunks and arrays between passes.
constexpr std::size_t kParts = 2;
// A worker has its tile's buffers, and as much again while it converts what it reads or copies what it writes.
constexpr std::size_t kTileCopies = 2;
// One for each of a GPU's three engines and one that reads, or one for each core of a small CPU.
constexpr int kUsualWorkers = 4;
// Even a card that is shared is taken to have so many times the assumed memory free.
constexpr std::size_t kSharedCard = 4;
// A float64, or an index.
constexpr std::size_t kElementBytes = 8;
// A rank has an exact total as it was and as it will be, and each of two workers has its contribution.
constexpr std::size_t kTotalCopies = 2 + MemoryBudget::kFewestWorkers;
// A sum in a fixed order also waits at each level of a tree of 2^16 tiles, and once more for each worker.
constexpr std::size_t kOrderedTotalCopies = kTotalCopies + 16 + kUsualWorkers;
// A chunk is held as it is stored, between two filters, decoded, and in the tile.
constexpr std::size_t kChunkCopies = 4;

}  // namespace

std::size_t buffer_share(std::size_t memory) { return memory / kParts; }

// Decoding a chunk again costs about three times what an array's way through the scratch folder does.
std::size_t chunk_cache_share(std::size_t spare) { return spare / 4 * 3; }

// No plan counts it, so all files together get too little to matter, and a few get no more than saves time.
std::size_t held_back_share(std::size_t memory, std::size_t files) {
  constexpr std::size_t kLongWriteBytes = std::size_t{2} << 20U;
  constexpr std::size_t kMemoryOverAll = 16;
  constexpr std::size_t kUsualFiles = 4;
  return std::min(kLongWriteBytes, memory / kMemoryOverAll / std::max(kUsualFiles, files));
}

std::size_t tile_share(std::size_t memory, int workers) {
  return memory / (kParts * kTileCopies * static_cast<std::size_t>(workers));
}

std::size_t card_share(std::size_t free) {
  constexpr std::size_t kPercentTaken = 85;
  return free / 100 * kPercentTaken;
}

// The sizes go 2, 3, 4, 6, 8, 12 and so on, and a card gets the largest that it clearly exceeds. A card reports up to
// an eighth less than it is sold with, and never more, so no such range holds one of the steps.
std::size_t nominal_card_bytes(std::size_t total) {
  const std::size_t below = total - (total / 24);
  const std::size_t power = std::bit_floor(below);
  return below >= power + (power / 2) ? power + (power / 2) : power;
}

std::size_t MemoryBudget::working_bytes() const { return std::min(bytes(), card_); }

std::size_t MemoryBudget::card_bytes() const { return std::min(card_, given_.value_or(SIZE_MAX)); }

std::size_t MemoryBudget::device_bytes() const {
  return std::min(given_.value_or(kSharedCard * kAssumedBytes), buffer_share(card_));
}

std::size_t MemoryBudget::buffer_bytes() const { return buffer_share(bytes()); }

std::size_t MemoryBudget::joint_tile_bytes() const { return buffer_share(working_bytes()); }

// Two such tiles fit on the card, so that one is copied while the other is computed.
std::size_t MemoryBudget::wide_tile_bytes() const { return buffer_share(is_gpu_ ? card_bytes() : bytes()); }

// A card has more than is assumed, so only the pinned buffers of two workers need to fit.
std::size_t MemoryBudget::tile_bytes() const {
  return tile_share(working_bytes(), is_gpu_ && !given_ ? kFewestWorkers : kUsualWorkers);
}

std::size_t MemoryBudget::copied_tile_bytes() const { return tile_share(bytes(), kFewestWorkers); }

std::int64_t MemoryBudget::elements_together() const {
  constexpr std::size_t kFewest = 4;  // With less, blocks would not shorten a line.
  return static_cast<std::int64_t>(std::max(kFewest, tile_share(working_bytes(), kUsualWorkers) / kElementBytes));
}

// A tile holds the window and a result as large.
std::size_t MemoryBudget::window_bytes() const { return tile_share(working_bytes(), kUsualWorkers) / 2; }

// Long blocks save whole rounds, so they may take all of the memory. On the CPU three workers each hold a block about
// four times. A GPU's workers hold it once more for each merge.
std::size_t MemoryBudget::sort_block_bytes() const {
  const std::size_t workers = is_gpu_ ? kUsualWorkers : 3;
  const std::size_t copies = is_gpu_ ? 8 : 4;
  return working_bytes() / (workers * copies);
}

std::size_t MemoryBudget::total_bytes(bool has_fixed_order) const {
  return buffer_share(working_bytes()) / (has_fixed_order ? kOrderedTotalCopies : kTotalCopies);
}

// A real rank has much more than is assumed, so then only the copies that every total needs are counted. The CPU may
// have a worker, and so a copy, for each of a hundred cores, and gets no more than usual.
std::size_t MemoryBudget::largest_total_bytes() const {
  if (!is_gpu_) return total_bytes(true);
  return working_bytes() / (given_ ? kOrderedTotalCopies : kTotalCopies);
}

// They leave the tiles as much as they take.
std::size_t MemoryBudget::shared_bytes() const { return buffer_share(working_bytes()) / 2; }

std::size_t MemoryBudget::chunk_bytes(int workers) const {
  return buffer_bytes() / (kChunkCopies * static_cast<std::size_t>(workers));
}

}  // namespace ferry::detail
