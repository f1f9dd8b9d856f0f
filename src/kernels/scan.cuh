// An inclusive scan of each line. A thread walks one strip, and starts from the total of the segments before it.
#pragma once

#include <ferry/compute.h>

#include "kernels/flat_loop.cuh"
#include "kernels/line_strip.cuh"

namespace fx {

/// `carried` is null if each line is one segment.
template <class Reducer, long kWidth, class Store, class Load>
void scan(FlatLoop loop, Store store, const typename Reducer::Total* carried, Load load, long length,
          long segment_length, long outer, long inner, long segments) {
  using Total = typename Reducer::Total;
  for (const long number : loop.over(LineStrip<kWidth>::count(outer, segments, inner))) {
    const LineStrip<kWidth> strip(number, segments, inner);
    Total total[kWidth];
    for (long j = 0; j < strip.width; ++j)
      total[j] = carried == nullptr ? Reducer::identity() : carried[strip.position(segments, strip.segment) + j];
    for (long i = strip.segment * segment_length; i < min(length, (strip.segment + 1) * segment_length); ++i) {
      const long at = strip.position(length, i);
      for (long j = 0; j < strip.width; ++j) {
        total[j] = Reducer::merge(total[j], to<Total>(load(at + j)));
        store(at + j, total[j]);
      }
    }
  }
}

}  // namespace fx
