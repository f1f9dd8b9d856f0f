// The CPU's reduction by groups along rows that the totals lack. Neighbours are often of one group, and each addition
// would wait for the last. So a strip of labels and values is made as vectors, and then dealt among four copies of the
// totals. A spare last group takes what is left out.
#pragma once

#include <ferry/compute.h>

namespace fx {

inline constexpr long kGroupStrip = 256;
inline constexpr int kCopies = 4, kMostCopiedGroups = 2048;

/// One of the reductions that a kernel makes together. `total_of(label)` is a reference to a result.
template <class Reducer, class TotalOf>
struct RowGroupOutput {
  using Total = typename Reducer::Total;

  TotalOf total_of;
  Total (&strip)[kGroupStrip];
  Total (&copies)[kCopies * kMostCopiedGroups];

  void clear_copy(int place) { copies[place] = Reducer::identity(); }
  void add_to_copy(unsigned place, long slot) { copies[place] = Reducer::merge(copies[place], strip[slot]); }
  void add_to_total(long label, long slot) { total_of(label) = Reducer::merge(total_of(label), strip[slot]); }
  void merge_copy(int place) { total_of(place / kCopies) = Reducer::merge(total_of(place / kCopies), copies[place]); }
};

/// The arrays are apart from the object, so that the compiler sees that they alias nothing.
template <class Reducer, class Total, class TotalOf>
RowGroupOutput<Reducer, TotalOf> row_group_output(Total (&strip)[kGroupStrip],
                                                  Total (&copies)[kCopies * kMostCopiedGroups], TotalOf total_of) {
  return {total_of, strip, copies};
}

/// It reduces `elements` values, in rows of `length`. `for_each_row(add_row)` calls `add_row(compute)` for each row.
/// `compute(at, slot)` sets each output's `strip[slot]`, and gives the label, which is negative to leave a value out.
template <class ForEachRow, class... Outputs>
void row_reduce_by_group(int groups, long elements, long length, ForEachRow for_each_row, Outputs... outputs) {
  const bool has_copies = groups < kMostCopiedGroups && elements >= 32L * groups;
  for (int place = 0; has_copies && place < kCopies * (groups + 1); ++place) (outputs.clear_copy(place), ...);
  for_each_row([&](auto compute) {
    unsigned places[kGroupStrip];
    for (long left = 0; left < length; left += kGroupStrip) {
      const long count = min(kGroupStrip, length - left);
#pragma GCC ivdep
      for (long slot = 0; slot < count; ++slot) {
        const long label = compute(left + slot, slot);
        places[slot] = kCopies * (label < 0 ? groups : int(label)) + int(slot & (kCopies - 1));
      }
      if (has_copies) {
#pragma GCC unroll 4
        for (long slot = 0; slot < count; ++slot) (outputs.add_to_copy(places[slot], slot), ...);
        continue;
      }
      for (long slot = 0; slot < count; ++slot) {
        if (const long label = places[slot] / kCopies; label != groups) (outputs.add_to_total(label, slot), ...);
      }
    }
  });
  for (int place = 0; has_copies && place < kCopies * groups; ++place) (outputs.merge_copy(place), ...);
}

}  // namespace fx
