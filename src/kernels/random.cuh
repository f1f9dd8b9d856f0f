// Random distributions. A number depends only on the seed, its element's place and the round, so no thread has a state.
#pragma once

#include <ferry/compute.h>

#include "kernels/philox.cuh"

namespace fx {

/// Two independent numbers in [0, 1), of 53 bits each.
struct Draw {
  double first, second;
};

/// `stream` keeps the distributions apart, and one element's attempts.
inline Draw draw(uint64_t seed, uint64_t place, uint64_t round, uint32_t stream) {
  const PhiloxWords bits =
      philox({{uint32_t(place), uint32_t(place >> 32), uint32_t(round), stream ^ uint32_t(round >> 32 << 12)}}, seed);
  const auto unit = [](uint32_t high, uint32_t low) {
    return (double(int(high >> 5)) * 0x1p26 + double(int(low >> 6))) * 0x1p-53;
  };
  return {unit(bits.at[0], bits.at[1]), unit(bits.at[2], bits.at[3])};
}

inline double random(uint64_t seed, uint64_t place, uint64_t round) { return draw(seed, place, round, 0).first; }

/// By the transform of Box and Muller (1958).
inline double normal(uint64_t seed, uint64_t place, uint64_t round) {
  const Draw two = draw(seed, place, round, 1);
  return sqrt(-2 * log(1 - two.first)) * cos(2 * M_PI * two.second);
}

/// By inversion for a small mean, and otherwise by Hoermann's transformed rejection with squeeze (1993). A mean that
/// has no such distribution gives -1.
inline int64_t poisson(uint64_t seed, uint64_t place, uint64_t round, double mean) {
  if (!(mean >= 0 && mean <= 0x1p62)) return -1;
  if (mean < 10) {
    int count = 0;
    double left = draw(seed, place, round, 2).first;
    for (double chance = exp(-mean); left >= chance && count < 100; chance *= mean / ++count) left -= chance;
    return count;
  }
  const double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
  for (uint32_t attempt = 3;; ++attempt) {
    const Draw two = draw(seed, place, round, attempt);
    const double u = two.first - 0.5, rim = 0.5 - absolute(u), v = two.second;
    const double count = floor((2 * a / rim + b) * u + mean + 0.43);
    if (rim >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return int64_t(count);
    if (!(count >= 0 && count < 0x1p63) || (rim < 0.013 && v > rim)) continue;
    // The logarithm of the count's chance. In Stirling's form nothing large cancels.
    double factorial = 1;
    for (int i = 2; count < 20 && i <= count; ++i) factorial *= i;
    const double chance = count < 20 ? count * log(mean) - mean - log(factorial)
                                     : count - mean - count * log1p((count - mean) / mean) - log(2 * M_PI * count) / 2 -
                                           (1 - 1 / (30 * count * count)) / (12 * count);
    if (log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (rim * rim) + b)) <= chance) return int64_t(count);
  }
}

}  // namespace fx
