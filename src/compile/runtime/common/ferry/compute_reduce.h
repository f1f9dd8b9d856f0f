// The reducers whose total is one value. Ferry itself merges whole tiles with them too.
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

template <class T>
struct FirstNonzero : Plain<T> {
  static T identity() { return T(0); }
  static T merge(T a, T b) { return a == T(0) ? b : a; }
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
      return kLeast ? minimum(a, b) : maximum(a, b);
    }
  }
};
template <class T>
using Min = Extreme<T, true>;
template <class T>
using Max = Extreme<T, false>;

}  // namespace fx
