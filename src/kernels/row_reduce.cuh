// The CPU's reduction of one row. It goes into a strip of totals side by side, which the compiler keeps as vectors, and
// those are then added up. The strip's width is fixed, so the bits do not depend on the processor.
#pragma once

#include <ferry/compute.h>

namespace fx {

inline constexpr long kRowStrip = 64;

/// One of the reductions that a kernel makes together.
template <class Reducer>
struct RowOutput {
  using Total = typename Reducer::Total;

  Total strip[kRowStrip];

  void add(long slot, Total value) { strip[slot] = Reducer::merge(strip[slot], value); }

  void clear(long length) {
    for (long slot = 0; slot < min(kRowStrip, length); ++slot) strip[slot] = Reducer::identity();
  }

  void merge_into(Total& total, long length) const {
    for (long slot = 0; slot < min(kRowStrip, length); ++slot) total = Reducer::merge(total, strip[slot]);
  }
};

/// `compute(at, slot)` calls each output's `add`. The caller then takes their totals with `merge_into`.
template <class Compute, class... Outputs>
void row_reduce(long length, Compute compute, Outputs&... outputs) {
  (outputs.clear(length), ...);
  for (long left = 0; left < length; left += kRowStrip) {
    const long count = min(kRowStrip, length - left);
#pragma GCC ivdep
    for (long slot = 0; slot < count; ++slot) compute(left + slot, slot);
  }
}

}  // namespace fx
