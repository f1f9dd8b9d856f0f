// Random numbers that depend only on a seed and a position, and so not on how the work is cut.
#pragma once

// Output number `index` of the SplitMix64 generator (Steele, Lea and Flood, 2014) that starts at `seed`.
__device__ inline unsigned long long random_bits(unsigned long long seed, unsigned long long index) {
  unsigned long long bits = seed + (index + 1) * 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
  return bits ^ bits >> 31;
}

// From 0 up to, but not including, 1.
__device__ inline float random_uniform(unsigned long long seed, unsigned long long index) {
  return float(random_bits(seed, index) >> 40) * 0x1p-24F;
}
