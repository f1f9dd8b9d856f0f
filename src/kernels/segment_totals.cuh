// The total of each segment of each line: the first sweep of a long scan. A thread walks one strip.
#pragma once

#include <ferry/compute.h>

#include "kernels/flat_loop.cuh"
#include "kernels/line_strip.cuh"

namespace fx {

template <class Reducer, long kWidth, class Load>
void segment_totals(FlatLoop loop, typename Reducer::Total* totals, Load load, long length, long segment_length,
                    long outer, long inner, long segments) {
  using Total = typename Reducer::Total;
  for (const long number : loop.over(LineStrip<kWidth>::count(outer, segments, inner))) {
    const LineStrip<kWidth> strip(number, segments, inner);
    Total total[kWidth];
    for (long j = 0; j < strip.width; ++j) total[j] = Reducer::identity();
    for (long i = strip.segment * segment_length; i < min(length, (strip.segment + 1) * segment_length); ++i) {
      const long at = strip.position(length, i);
      for (long j = 0; j < strip.width; ++j) total[j] = Reducer::merge(total[j], to<Total>(load(at + j)));
    }
    for (long j = 0; j < strip.width; ++j) totals[strip.position(segments, strip.segment) + j] = total[j];
  }
}

}  // namespace fx
