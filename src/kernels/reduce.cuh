// Reductions on a GPU.
#pragma once

namespace fx {

/// How a GPU's threads share a reduction of `length` values into each of `results`. A block's threads are a table: a
/// column for each result of one group, and rows that take turns with its values. If there are too few groups to keep
/// the GPU busy, each has several parts, which its last block to end merges in order. So no floating-point atomic is
/// used, and the bits depend only on the tile's shape.
struct Teams {
  static constexpr unsigned kThreads = 256, kMaxBlocks = 1024;
  /// A group that has parts has at least 8 rows.
  static constexpr unsigned kMaxParts = kMaxBlocks * kThreads / 8;
  unsigned results, length, rows, columns, groups, parts;
  unsigned row, column, row_distance;

  /// Neighbouring threads take neighbours in memory: values of one result if `along_values`, and otherwise results.
  Teams(unsigned result_count, unsigned value_count, bool along_values) : results(result_count), length(value_count) {
    for (rows = 1; rows < kThreads && rows * (along_values && rows < 32 ? 4 : 16) <= length; rows *= 2) {
      const unsigned width = kThreads / rows;
      const bool wants_blocks = (results + width - 1) / width < gridDim.x;
      if (!(along_values ? rows < 32 || wants_blocks : (wants_blocks && width > 32) || results <= width / 2)) break;
    }
    columns = kThreads / rows;
    groups = (results + columns - 1) / columns;
    parts = rows < 8 ? 1 : max(1U, min(gridDim.x / groups, length / rows / 8));
    row_distance = along_values ? 1 : columns;
    row = threadIdx.x / row_distance % rows;
    column = along_values ? threadIdx.x / rows : threadIdx.x % columns;
  }

  /// A team is one part of one group, and has a block to itself at a time.
  unsigned count() const { return groups * parts; }
  unsigned result(unsigned team) const { return team % groups * columns + column; }
  /// This thread's first value, or `length` if it has none.
  unsigned start(unsigned team) const { return result(team) < results ? team / groups * rows + row : length; }
  unsigned stride() const { return parts * rows; }

  /// All of a block's threads call it. The first row gets the totals of the columns.
  template <class Reducer, class Total>
  Total over_rows(Total total) const {
    constexpr unsigned kWords = (sizeof(Total) + 3) / 4;
    for (unsigned distance = rows / 2 * row_distance; distance >= row_distance; distance /= 2) {
      unsigned words[kWords] = {};
      memcpy(words, &total, sizeof total);
      if (distance < 32) {
        for (unsigned& word : words) word = __shfl_down_sync(~0U, word, distance);
      } else {
        __syncthreads();
        for (unsigned i = 0; i < kWords; ++i) exchange<kWords>()[i * kThreads + threadIdx.x] = words[i];
        __syncthreads();
        for (unsigned i = 0; i < kWords; ++i)
          words[i] = exchange<kWords>()[i * kThreads + (threadIdx.x + distance) % kThreads];
      }
      Total other;
      memcpy(&other, words, sizeof other);
      total = Reducer::merge(total, other);
    }
    return total;
  }

  template <class Reducer, class Total>
  void deliver(Total total, unsigned team, Total* totals, Total* partial) const {
    total = over_rows<Reducer>(total);
    if (row != 0 || result(team) >= results) return;
    if (parts > 1) partial[team * columns + column] = total;
    if (parts == 1) totals[result(team)] = Reducer::merge(totals[result(team)], total);
  }

  bool is_last_part(unsigned team, unsigned* parts_done) const { return is_last_of(parts, parts_done + team % groups); }

  /// Whether this block ends the last of several parts. The counter is then back at 0 for the next launch.
  static bool is_last_of(unsigned parts, unsigned* counter) {
    __shared__ bool is_last;
    if (parts == 1) return false;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicInc(counter, parts - 1) == parts - 1;
    __syncthreads();
    __threadfence();
    return is_last;
  }

  template <class Reducer, class Total>
  void finish(unsigned team, Total* totals, const Total* partial) const {
    const bool has_result = result(team) < results;
    Total total = Reducer::identity();
    for (unsigned part = row; has_result && part < parts; part += rows)
      total = Reducer::merge(total, from_other_block(partial + (part * groups + team % groups) * columns + column));
    total = over_rows<Reducer>(total);
    if (row == 0 && has_result) totals[result(team)] = Reducer::merge(totals[result(team)], total);
  }

  /// Room for a total of each thread.
  template <unsigned kWords>
  static unsigned* exchange() {
    __shared__ unsigned words[kWords * kThreads];
    return words;
  }

  /// Volatile, so that it does not come from this multiprocessor's own cache.
  template <class Total>
  static Total from_other_block(const Total* address) {
    if constexpr (__is_class(Total)) {
      using Word = typename Unsigned<alignof(Total) % 8 == 0>::Type;
      static_assert(alignof(Total) % 4 == 0, "the fields of a Total have at least 32 bits");
      Word words[sizeof(Total) / sizeof(Word)];
      for (unsigned i = 0; i < sizeof(Total) / sizeof(Word); ++i)
        words[i] = reinterpret_cast<const volatile Word*>(address)[i];
      Total total;
      memcpy(&total, words, sizeof total);
      return total;
    } else {
      return *static_cast<const volatile Total*>(address);
    }
  }
};

}  // namespace fx
