// How large each kind of thing may be. Every limit is a share of one figure, by the copies and workers that need it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace ferry::detail {

/// What the buffers of a pass may take of `memory`. The rest is for decoded chunks, and for arrays between passes.
std::size_t buffer_share(std::size_t memory);
/// What decoded chunks may take of the memory that those buffers leave.
std::size_t chunk_cache_share(std::size_t spare);
/// What each of so many output files may hold back of `memory`, to write less often.
std::size_t held_back_share(std::size_t memory, std::size_t files);
/// What one worker's tile may take of `memory`, if so many workers share that.
std::size_t tile_share(std::size_t memory, int workers);
/// What a plan may take of a GPU's free memory. The rest is left for kernels' stacks and for libraries.
std::size_t card_share(std::size_t free);
/// What every card of one model surely has, given the total that the driver reports for one of them. That total varies
/// with ECC and with the driver, and this does not.
std::size_t nominal_card_bytes(std::size_t total);

/// It follows from `--memory` and the model of the device alone, so a choice that changes bits may rest on it.
class MemoryBudget {
 public:
  /// What any rank is taken to have, if the user does not say.
  static constexpr std::size_t kAssumedBytes = std::size_t{1} << 30U;
  /// The fewest with which reading and computing overlap.
  static constexpr int kFewestWorkers = 2;

  /// `card` is a GPU's nominal memory.
  explicit MemoryBudget(std::optional<std::size_t> given = std::nullopt, bool is_gpu = false,
                        std::size_t card = SIZE_MAX)
      : given_(given), is_gpu_(is_gpu), card_(is_gpu && given != SIZE_MAX ? card : SIZE_MAX) {}
  /// For arrays that are in memory whole.
  static MemoryBudget unlimited(bool is_gpu = false) { return MemoryBudget(SIZE_MAX, is_gpu); }

  [[nodiscard]] bool is_given() const { return given_.has_value(); }
  [[nodiscard]] bool is_unlimited() const { return given_ == SIZE_MAX; }
  [[nodiscard]] std::size_t bytes() const { return given_.value_or(kAssumedBytes); }
  /// What this model of GPU has, within `--memory`. Another process may hold most of it.
  [[nodiscard]] std::size_t card_bytes() const;
  /// The part of that in which ordinary tiles are planned, so that they also suit a card that is shared.
  [[nodiscard]] std::size_t device_bytes() const;

  /// For all buffers of a pass.
  [[nodiscard]] std::size_t buffer_bytes() const;
  /// For the smallest tile of steps that share a pass, in the device's memory.
  [[nodiscard]] std::size_t joint_tile_bytes() const;
  /// The same, for steps that need more than that, and are still cut into many tiles.
  [[nodiscard]] std::size_t wide_tile_bytes() const;
  /// For a tile whose shape can change bits.
  [[nodiscard]] std::size_t tile_bytes() const;
  /// For a tile of a pass that only copies.
  [[nodiscard]] std::size_t copied_tile_bytes() const;
  /// The most elements that a step may need together, such as a line to sort.
  [[nodiscard]] std::int64_t elements_together() const;
  /// For an element with all the neighbours that it needs, if those are to be a halo.
  [[nodiscard]] std::size_t window_bytes() const;
  /// For a block of records that one tile sorts.
  [[nodiscard]] std::size_t sort_block_bytes() const;

  /// For the result of a reduction across tiles, which every rank holds several times over.
  [[nodiscard]] std::size_t total_bytes(bool has_fixed_order) const;
  /// The same, where it is worth leaving little room for anything else.
  [[nodiscard]] std::size_t largest_total_bytes() const;
  /// For all arrays that several tiles want, and that a rank therefore holds whole.
  [[nodiscard]] std::size_t shared_bytes() const;
  /// For a chunk that each of so many workers decodes or encodes. A larger one is held on top of the memory.
  [[nodiscard]] std::size_t chunk_bytes(int workers = 1) const;

 private:
  /// What tiles and their shared arrays are limited by. On a very small card it is less than `bytes`.
  [[nodiscard]] std::size_t working_bytes() const;

  std::optional<std::size_t> given_;
  bool is_gpu_;
  std::size_t card_;
};

}  // namespace ferry::detail
