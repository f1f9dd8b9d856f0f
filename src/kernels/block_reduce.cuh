// A GPU's reduction of `length` values into each of `results`. A block's threads are a table: a column for each result
// of one batch, and rows that take turns with its values. If there are too few batches to keep the GPU busy, each is
// cut into parts, which its last block to end merges in order. So the bits depend only on the tile's shape.
#pragma once

#include "kernels/last_block.cuh"
#include "kernels/warp.cuh"

namespace fx {

/// Which thread takes which values. A task is one part of one batch, and has a block to itself at a time.
struct ReduceLayout {
  static constexpr unsigned kThreads = 256, kMaxBlocks = 1024;
  /// A batch that has parts has at least 8 rows.
  static constexpr unsigned kMaxPartials = kMaxBlocks * kThreads / 8;
  unsigned results, length, rows, columns, batches, parts;
  unsigned row, column, row_distance;

  /// Neighbouring threads take neighbours in memory: values of one result if `along_values`, and otherwise results.
  ReduceLayout(unsigned result_count, unsigned value_count, bool along_values)
      : results(result_count), length(value_count) {
    for (rows = 1; rows < kThreads && rows * (along_values && rows < 32 ? 4 : 16) <= length; rows *= 2) {
      const unsigned width = kThreads / rows;
      const bool wants_blocks = (results + width - 1) / width < gridDim.x;
      if (!(along_values ? rows < 32 || wants_blocks : (wants_blocks && width > 32) || results <= width / 2)) break;
    }
    columns = kThreads / rows;
    batches = (results + columns - 1) / columns;
    parts = rows < 8 ? 1 : max(1U, min(gridDim.x / batches, length / rows / 8));
    row_distance = along_values ? 1 : columns;
    row = threadIdx.x / row_distance % rows;
    column = along_values ? threadIdx.x / rows : threadIdx.x % columns;
  }

  unsigned tasks() const { return batches * parts; }
  unsigned result(unsigned task) const { return task % batches * columns + column; }
  /// This thread's first value, or `length` if it has none.
  unsigned start(unsigned task) const { return result(task) < results ? task / batches * rows + row : length; }
  unsigned stride() const { return parts * rows; }

  /// All of a block's threads call it. The first row gets the totals of the columns.
  template <class Reducer, class Total>
  Total over_rows(Total total) const {
    for (unsigned distance = rows / 2 * row_distance; distance >= row_distance; distance /= 2)
      total = Reducer::merge(total, distance < kWarpSize ? shuffle_down(total, distance) : block_down(total, distance));
    return total;
  }

 private:
  /// A shuffle between warps.
  template <class Total>
  static Total block_down(Total total, unsigned distance) {
    constexpr unsigned kWords = (sizeof(Total) + 3) / 4;
    unsigned words[kWords] = {};
    memcpy(words, &total, sizeof total);
    __syncthreads();
    for (unsigned i = 0; i < kWords; ++i) exchange<kWords>()[i * kThreads + threadIdx.x] = words[i];
    __syncthreads();
    for (unsigned i = 0; i < kWords; ++i)
      words[i] = exchange<kWords>()[i * kThreads + (threadIdx.x + distance) % kThreads];
    memcpy(&total, words, sizeof total);
    return total;
  }

  /// Totals of one size share their room.
  template <unsigned kWords>
  static unsigned* exchange() {
    __shared__ unsigned words[kWords * kThreads];
    return words;
  }
};

/// One thread's share of one of the reductions that a kernel makes together.
template <class Reducer>
struct ReduceOutput {
  using Total = typename Reducer::Total;
  static constexpr int kMostPending = 8;

  Total* totals;
  Total* partials;  ///< ReduceLayout::kMaxPartials of them.
  Total total;
  Total pending[kMostPending];

  ReduceOutput(Total* results, Total* room) : totals(results), partials(room) {}

  void clear() { total = Reducer::identity(); }
  void merge_pending(int slot) { total = Reducer::merge(total, pending[slot]); }

  void end_part(const ReduceLayout& layout, unsigned task) {
    total = layout.over_rows<Reducer>(total);
    const unsigned result = layout.result(task);
    if (layout.row != 0 || result >= layout.results) return;
    if (layout.parts > 1) partials[task * layout.columns + layout.column] = total;
    if (layout.parts == 1) totals[result] = Reducer::merge(totals[result], total);
  }

  void merge_parts(const ReduceLayout& layout, unsigned task) {
    const unsigned result = layout.result(task);
    clear();
    for (unsigned part = layout.row; result < layout.results && part < layout.parts; part += layout.rows) {
      const unsigned other = part * layout.batches + task % layout.batches;
      total = Reducer::merge(total, from_other_block(partials + other * layout.columns + layout.column));
    }
    total = layout.over_rows<Reducer>(total);
    if (layout.row == 0 && result < layout.results) totals[result] = Reducer::merge(totals[result], total);
  }
};

/// A thread computes kCount values before it merges any, so that their loads are in flight together. Past its last
/// value it computes the first of them again, which spares each load a branch.
template <int kCount, bool kHasAll, class Compute, class... Outputs>
__device__ __forceinline__ void reduce_some(const ReduceLayout& layout, unsigned result, unsigned at, Compute& compute,
                                            Outputs&... outputs) {
  const unsigned stride = layout.stride();
#pragma unroll
  for (int slot = 0; slot < kCount; ++slot)
    compute(result, kHasAll || at + slot * stride < layout.length ? at + slot * stride : at, slot);
#pragma unroll
  for (int slot = 0; slot < kCount; ++slot) {
    if (!kHasAll && at + slot * stride >= layout.length) break;
    (outputs.merge_pending(slot), ...);
  }
}

/// `compute(result, at, slot)` sets `pending[slot]` of each output. `parts_done` is kMaxBlocks counters that are 0.
template <bool kUnrolls, class Compute, class... Outputs>
__device__ __forceinline__ void block_reduce(const ReduceLayout& layout, unsigned* parts_done, Compute compute,
                                             Outputs&... outputs) {
  constexpr int kLast = kUnrolls ? 4 : 1;
  const unsigned stride = layout.stride();
  for (unsigned task = blockIdx.x; task < layout.tasks(); task += gridDim.x) {
    (outputs.clear(), ...);
    const unsigned result = layout.result(task);
    unsigned at = layout.start(task);
    if constexpr (kUnrolls) {
      for (; at + 7 * stride < layout.length; at += 8 * stride)
        reduce_some<8, true>(layout, result, at, compute, outputs...);
    }
    for (; at < layout.length; at += kLast * stride) reduce_some<kLast, false>(layout, result, at, compute, outputs...);
    (outputs.end_part(layout, task), ...);
    if (layout.parts > 1 && is_last_block(layout.parts, parts_done + task % layout.batches))
      (outputs.merge_parts(layout, task), ...);
  }
}

}  // namespace fx
