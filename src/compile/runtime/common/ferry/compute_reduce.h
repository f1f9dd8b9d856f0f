// Reductions. `merge` does what the host's `combine` does with whole tiles.
#pragma once

#include "ferry/compute_complex.h"

namespace fx {

template <class T>
struct Plain {
  using Total = T;
  static T of(T value) { return value; }
};

template <class T>
struct Sum : Plain<T> {
  static T identity() { return to<T>(0); }
  static T merge(T a, T b) { return add(a, b); }
};

template <class T>
struct Product : Plain<T> {
  static T identity() { return to<T>(1); }
  static T merge(T a, T b) { return multiply(a, b); }
};

/// Zeros are ordered and NaNs made alike, so that the order of merging changes no bit.
template <class T, bool kLeast>
struct Extreme : Plain<T> {
  static T identity() {
    if constexpr (kIsFloat<T>) {
      return kLeast ? T(INFINITY) : -T(INFINITY);
    } else {
      const T lowest = kIsSigned<T> ? T(Wrapping<T>(1) << (8 * sizeof(T) - 1)) : T(0);
      return kLeast ? T(~lowest) : lowest;
    }
  }
  static T merge(T a, T b) {
    if constexpr (kIsFloat<T>) {
      const bool a_is_lower = (a < b) | ((a == b) & signbit(a));
      return isnan(a) | isnan(b) ? ::fabs(T(NAN)) : a_is_lower == kLeast ? a : b;
    } else {
      return (a < b) == kLeast ? a : b;
    }
  }
};
template <class T>
using Min = Extreme<T, true>;
template <class T>
using Max = Extreme<T, false>;

struct Moments {
  double count, mean, squares;
};

/// The pairwise update of Chan, Golub and LeVeque (1979).
struct Spread {
  using Total = Moments;
  static Moments identity() { return {0, 0, 0}; }
  static Moments of(double value) { return {1, value, value - value}; }
  static Moments merge(Moments a, Moments b) {
    const double count = a.count + b.count;
    const double gap = b.mean - a.mean;
    const double step = gap * (b.count / (count < 1 ? 1 : count));
    return {count, a.mean + step, a.squares + b.squares + gap * a.count * step};
  }
};

/// How a GPU's threads share a reduction of `length` values into each of `results`. A team works on a part of one
/// result. It is a warp where those values are neighbours in memory, and otherwise one thread. If there are too few
/// results to keep the GPU busy, each has several parts, which the block that ends last merges in order. So no
/// floating-point atomic is used, and the bits depend only on the tile's shape.
struct Teams {
  static constexpr unsigned kMaxParts = 1 << 15;
  unsigned results, length, width, parts;

  Teams(unsigned result_count, unsigned value_count, bool by_warp)
      : results(result_count), length(value_count), width(by_warp ? 32 : 1) {
    parts = max(1U, min(min(at_once(), kMaxParts) / results, length / width / 8));
  }

  unsigned first() const { return (blockIdx.x * blockDim.x + threadIdx.x) / width; }
  unsigned at_once() const { return gridDim.x * blockDim.x / width; }
  unsigned count() const { return results * parts; }
  unsigned start(unsigned team) const { return team / results * width + threadIdx.x % width; }
  unsigned stride() const { return parts * width; }

  template <class Reducer, class Total>
  static Total over_warp(Total total) {
    for (int lanes = 16; lanes > 0; lanes /= 2) {
      unsigned words[(sizeof(Total) + 3) / 4] = {};
      memcpy(words, &total, sizeof total);
      for (unsigned& word : words) word = __shfl_down_sync(~0U, word, lanes);
      Total other;
      memcpy(&other, words, sizeof other);
      total = Reducer::merge(total, other);
    }
    return total;
  }

  template <class Reducer, class Total>
  void deliver(Total total, unsigned team, Total* result, Total* partial) const {
    if (width > 1) total = over_warp<Reducer>(total);
    if (threadIdx.x % width != 0) return;
    if (parts > 1) partial[team] = total;
    if (parts == 1) result[team] = Reducer::merge(result[team], total);
  }

  /// The counter is back at 0 for the next launch.
  bool is_last_block(unsigned& blocks_done) const {
    __shared__ bool is_last;
    if (parts == 1) return false;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
    __syncthreads();
    __threadfence();
    return is_last;
  }

  template <class Reducer, class Total>
  void finish(Total* result, const Total* partial) const {
    const unsigned lanes = results < 64 ? 32 : 1;
    for (unsigned i = threadIdx.x / lanes; i < results; i += blockDim.x / lanes) {
      Total total = Reducer::identity();
      for (unsigned part = threadIdx.x % lanes; part < parts; part += lanes) {
        total = Reducer::merge(total, from_other_block(partial + part * results + i));
      }
      if (lanes > 1) total = over_warp<Reducer>(total);
      if (threadIdx.x % lanes == 0) result[i] = Reducer::merge(result[i], total);
    }
  }

  /// Volatile, so that it does not come from this multiprocessor's own cache.
  template <class Total>
  static Total from_other_block(const Total* address) {
    if constexpr (__is_class(Total)) {
      unsigned long long words[sizeof(Total) / 8];
      for (unsigned i = 0; i < sizeof(Total) / 8; ++i)
        words[i] = reinterpret_cast<const volatile unsigned long long*>(address)[i];
      Total total;
      memcpy(&total, words, sizeof total);
      return total;
    } else {
      return *static_cast<const volatile Total*>(address);
    }
  }
};

}  // namespace fx
