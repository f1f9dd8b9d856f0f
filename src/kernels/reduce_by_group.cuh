// Reductions by groups on a GPU.
#pragma once

#include "kernels/reduce.cuh"

namespace fx {

/// How a GPU's blocks share `rows` reductions, each of `length` labelled values into `groups` totals. A team is one
/// part of one row. It takes a value for each of its threads at a time, and the first thread with each label merges all
/// that have it, in order. If a row has several parts, each has a table of totals, and the last block to end merges
/// those in order. So the bits depend only on the tile's shape.
struct GroupTeams {
  static constexpr unsigned kThreads = Teams::kThreads, kRoom = 1U << 17;
  unsigned rows, length, groups, parts;
  int label = -1;
  bool leads = false;

  GroupTeams(unsigned row_count, unsigned value_count, unsigned group_count)
      : rows(row_count), length(value_count), groups(group_count) {
    parts = max(1U, min(min(gridDim.x / rows, length / kThreads / 2), kRoom / rows / max(groups, 1U)));
  }

  unsigned count() const { return rows * parts; }
  unsigned row(unsigned team) const { return team % rows; }
  unsigned start(unsigned team) const { return team / rows * kThreads; }
  unsigned stride() const { return parts * kThreads; }

  template <class Total>
  Total* table(unsigned team, Total* tables) const {
    return tables + (parts == 1 ? 0 : team * groups);
  }

  template <class Reducer, class Total>
  void clear(unsigned team, Total* tables) const {
    for (unsigned i = threadIdx.x; parts > 1 && i < groups; i += kThreads) table(team, tables)[i] = Reducer::identity();
  }

  /// All of a block's threads call this, and then `add`. A thread without a value has a negative label.
  void begin_batch(int own_label) {
    __syncthreads();
    labels()[threadIdx.x] = label = own_label;
    __syncthreads();
    leads = label >= 0;
    for (unsigned i = threadIdx.x; leads && i-- > 0;) leads = labels()[i] != label;
  }

  template <class Reducer, class Total>
  void add(Total value, Total* total) const {
    __shared__ Total values[kThreads];
    __syncthreads();
    values[threadIdx.x] = value;
    __syncthreads();
    if (!leads) return;
    for (unsigned i = threadIdx.x + 1; i < kThreads; ++i) {
      if (labels()[i] == label) value = Reducer::merge(value, values[i]);
    }
    *total = Reducer::merge(*total, value);
  }

  bool is_last_part(unsigned team, unsigned* parts_done) const {
    return Teams::is_last_of(parts, parts_done + row(team));
  }

  template <class Reducer, class Total>
  Total finish(Total total, unsigned team, unsigned group, const Total* tables) const {
    for (unsigned part = 0; part < parts; ++part)
      total = Reducer::merge(total, Teams::from_other_block(table(part * rows + row(team), tables) + group));
    return total;
  }

  static int* labels() {
    __shared__ int all[kThreads];
    return all;
  }
};

}  // namespace fx
