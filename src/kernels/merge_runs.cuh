// One round of a stable merge sort, which merges each `fan` sorted runs into one. A thread takes one key. Its place
// after the merge is the number of keys before it in each of the runs, which a binary search finds.
#pragma once

#include "kernels/flat_loop.cuh"

namespace fx {

/// Each segment of a line is sorted by itself. Items move with their keys, unless they are null.
template <class Key, class Item>
void merge_runs(FlatLoop loop, Key* merged_keys, Item* merged_items, const Key* keys, const Item* items, long lines,
                long length, long segment_length, long run, long fan) {
  for (const long element : loop.over(lines * length)) {
    const long line = element / length * length, at = element - line;
    const long segment = at / segment_length * segment_length;
    const long first = segment + (at - segment) / (run * fan) * (run * fan);
    const long end = min(min(length, segment + segment_length), first + run * fan);
    const Key key = keys[element];
    long place = first;
    for (long from = first; from < end; from += run) {
      long low = from, high = min(end, from + run);
      while (low < high) {
        const long middle = (low + high) / 2;
        const Key other = keys[line + middle];
        if (other < key || (other == key && middle < at)) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      place += low - from;
    }
    merged_keys[line + place] = key;
    if (items != nullptr) merged_items[line + place] = items[element];
  }
}

}  // namespace fx
