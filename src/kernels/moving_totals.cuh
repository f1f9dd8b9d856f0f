// The total of each window along a line, by the method of van Herk (1992), and Gil and Werman (1993). With segments as
// long as a window, each window is the end of one segment and the start of the next. A thread walks one strip.
#pragma once

#include <ferry/compute.h>

#include "kernels/flat_loop.cuh"
#include "kernels/line_strip.cuh"

namespace fx {

/// `load` gives the total of one element of the input, whose lines are padded by `window - 1`.
template <class Reducer, long kWidth, class Load>
void moving_totals(FlatLoop loop, typename Reducer::Total* totals, Load load, long length, long padded_length,
                   long window, long outer, long inner, long segments) {
  for (const long number : loop.over(LineStrip<kWidth>::count(outer, segments, inner))) {
    const LineStrip<kWidth> strip(number, segments, inner);
    const long start = strip.segment * window, end = start + window;
    typename Reducer::Total total[kWidth];

    for (long j = 0; j < strip.width; ++j) total[j] = Reducer::identity();
    for (long i = end; i-- > start;) {
      const long from = strip.position(padded_length, i), to = strip.position(length, i);
      for (long j = 0; j < strip.width; ++j) total[j] = Reducer::merge(load(from + j), total[j]);
      if (i >= length) continue;
      for (long j = 0; j < strip.width; ++j) totals[to + j] = total[j];
    }

    for (long j = 0; j < strip.width; ++j) total[j] = Reducer::identity();
    for (long i = end; i < min(end, length) + window - 1; ++i) {
      const long from = strip.position(padded_length, i), to = strip.position(length, i + 1 - window);
      for (long j = 0; j < strip.width; ++j) {
        total[j] = Reducer::merge(total[j], load(from + j));
        totals[to + j] = Reducer::merge(totals[to + j], total[j]);
      }
    }
  }
}

}  // namespace fx
