// What the kernels generated for `compute` steps are made of. Each function has the meaning of NumPy's of that name.

#pragma once

#include "ferry/compute_complex.h"
#include "ferry/compute_real.h"
#include "ferry/compute_reduce.h"

namespace fx {

/// Neighbouring elements that are loaded or stored at once.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T at[kCount];
};

/// A reduction's total, as the kernels that read it see it.
template <class T, int kCount>
struct Fields {
  T at[kCount];
};

/// The sign of `a - b`, for any two integers.
template <class A, class B>
inline int order(A a, B b) {
  return (__int128(a) > __int128(b)) - (__int128(a) < __int128(b));
}

/// As in ferry itself.
enum class Boundary { kEdge, kWrap, kReflect, kSymmetric };

/// The position within a dim that stands for one which may be beyond its ends.
template <Boundary kBoundary>
inline long long resolved(long long at, long long length) {
  if constexpr (kBoundary == Boundary::kEdge) {
    return min(max(at, 0LL), length - 1);
  } else {
    if (at >= 0 && at < length) return at;
    const long long period =
        max(1LL, kBoundary == Boundary::kWrap ? length : 2 * length - (kBoundary == Boundary::kReflect ? 2 : 0));
    const long long rest = (at % period + period) % period;
    return rest < length ? rest : period - rest - (kBoundary == Boundary::kSymmetric ? 1 : 0);
  }
}

template <Boundary kBoundary, class Counter>
inline Counter shifted(Counter at, long long distance, int length) {
  return Counter(resolved<kBoundary>(at + distance, length));
}

/// A product that is rounded before anything is added to it, which a GPU's compiler would not do.
inline double rounded_product(double a, double b) {
#ifdef __CUDACC_RTC__
  return __dmul_rn(a, b);
#else
  return a * b;
#endif
}

template <class T>
inline T where(bool condition, T a, T b) {
  return condition ? a : b;
}

}  // namespace fx
