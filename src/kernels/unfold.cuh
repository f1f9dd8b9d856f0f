// Lays out the window of each element of some lines, as NumPy's sliding_window_view does.
#pragma once

#include <ferry/compute.h>

#include "kernels/flat_loop.cuh"

namespace fx {

/// `lines` is [outer, padded_length, inner], and `windows` is [outer, length, inner, window].
template <class T>
void unfold(FlatLoop loop, T* windows, const T* lines, long outer, long length, long padded_length, long inner,
            long window) {
  for (const long at : loop.over(outer * length * inner * window)) {
    const long element = at / window, line = element / (length * inner);
    windows[at] = lines[element + (line * (padded_length - length) + at % window) * inner];
  }
}

}  // namespace fx
