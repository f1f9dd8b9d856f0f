// A GPU's `rows` reductions, each of `length` labelled values into `groups` totals. A block takes a value for each of
// its threads at a time, and the first thread with each label merges all that have it, in order. A row may be cut into
// parts, each with a table of totals, which its last block to end merges in order. So the bits depend only on the
// tile's shape.
#pragma once

#include "kernels/last_block.cuh"

namespace fx {

/// Which block takes which values. A task is one part of one row, and has a block to itself at a time.
struct GroupLayout {
  static constexpr unsigned kThreads = 256, kMaxBlocks = 1024, kMaxPartials = 1U << 17;
  unsigned rows, length, groups, parts;

  GroupLayout(unsigned row_count, unsigned value_count, unsigned group_count)
      : rows(row_count),
        length(value_count),
        groups(group_count),
        parts(max(1U, min(min(gridDim.x / rows, length / kThreads / 2), kMaxPartials / rows / max(groups, 1U)))) {}
};

/// Outputs with one reducer share their room.
template <class Reducer>
__device__ typename Reducer::Total* shared_values() {
  __shared__ typename Reducer::Total values[GroupLayout::kThreads];
  return values;
}

/// One of the reductions that a kernel makes together. `total_of(row, label)` is a reference to a result.
template <class Reducer, class TotalOf>
struct GroupOutput {
  using Total = typename Reducer::Total;

  Total* partials;  ///< GroupLayout::kMaxPartials of them.
  TotalOf total_of;
  Total value;

  void clear_part(const GroupLayout& layout, unsigned task) const {
    for (unsigned i = threadIdx.x; i < layout.groups; i += GroupLayout::kThreads)
      partials[task * layout.groups + i] = Reducer::identity();
  }

  /// All of a block's threads call it.
  void add(const GroupLayout& layout, unsigned task, const int* labels, int label, bool is_first_with_label) {
    Total* const values = shared_values<Reducer>();
    __syncthreads();
    values[threadIdx.x] = value;
    __syncthreads();
    if (!is_first_with_label) return;
    for (unsigned i = threadIdx.x + 1; i < GroupLayout::kThreads; ++i) {
      if (labels[i] == label) value = Reducer::merge(value, values[i]);
    }
    Total& total = layout.parts == 1 ? total_of(task, label) : partials[task * layout.groups + label];
    total = Reducer::merge(total, value);
  }

  void merge_parts(const GroupLayout& layout, unsigned row, unsigned label) const {
    Total total = total_of(row, label);
    for (unsigned part = 0; part < layout.parts; ++part)
      total = Reducer::merge(total, from_other_block(partials + (part * layout.rows + row) * layout.groups + label));
    total_of(row, label) = total;
  }
};

template <class Reducer, class TotalOf>
GroupOutput<Reducer, TotalOf> group_output(typename Reducer::Total* partials, TotalOf total_of) {
  return {partials, total_of, Reducer::identity()};
}

/// `compute(row, at)` sets each output's `value`, and gives the label, which is negative for a value that is left out.
/// `parts_done` is kMaxBlocks counters that are 0.
template <class Compute, class... Outputs>
__device__ __forceinline__ void block_reduce_by_group(const GroupLayout& layout, unsigned* parts_done, Compute compute,
                                                      Outputs&... outputs) {
  constexpr unsigned kThreads = GroupLayout::kThreads;
  __shared__ int labels[kThreads];
  for (unsigned task = blockIdx.x; task < layout.rows * layout.parts; task += gridDim.x) {
    const unsigned row = task % layout.rows;
    if (layout.parts > 1) (outputs.clear_part(layout, task), ...);
    for (unsigned first = task / layout.rows * kThreads; first < layout.length; first += layout.parts * kThreads) {
      const long computed = compute(row, min(first + threadIdx.x, layout.length - 1));
      const int label = first + threadIdx.x < layout.length ? int(computed) : -1;
      __syncthreads();
      labels[threadIdx.x] = label;
      __syncthreads();
      bool is_first_with_label = label >= 0;
      for (unsigned i = threadIdx.x; is_first_with_label && i-- > 0;) is_first_with_label = labels[i] != label;
      (outputs.add(layout, task, labels, label, is_first_with_label), ...);
    }
    if (layout.parts == 1 || !is_last_block(layout.parts, parts_done + row)) continue;
    for (unsigned label = threadIdx.x; label < layout.groups; label += kThreads)
      (outputs.merge_parts(layout, row, label), ...);
  }
}

}  // namespace fx
