// Shuffles of values of any size. All lanes of the warp must take part.
#pragma once

namespace fx {

inline constexpr unsigned kWarpSize = 32;

/// The value of the lane that is `distance` further on.
template <class T>
__device__ T shuffle_down(T value, int distance) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (unsigned& word : words) word = __shfl_down_sync(~0U, word, distance);
  memcpy(&value, words, sizeof value);
  return value;
}

/// The first lane gets the total of all lanes, merged in a fixed order.
template <class Reducer, class Total>
__device__ Total warp_reduce(Total total) {
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2)
    total = Reducer::merge(total, shuffle_down(total, distance));
  return total;
}

}  // namespace fx
