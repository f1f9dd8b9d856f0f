// What comes before a formula's loops on the CPU. It declares by hand what they need of the C library, because
// reading <cmath> takes longer than compiling them does.
#pragma once

#include <stdint.h>

#include "ferry/abi.h"

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_PI 3.14159265358979323846
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define memcpy __builtin_memcpy

// clang-format off
#define FERRY_LIBM1(name)                    \
  extern "C" double name(double) noexcept;   \
  extern "C" float name##f(float) noexcept;  \
  inline float name(float a) { return name##f(a); }
#define FERRY_LIBM2(name)                           \
  extern "C" double name(double, double) noexcept;  \
  extern "C" float name##f(float, float) noexcept;  \
  inline float name(float a, float b) { return name##f(a, b); }
FERRY_LIBM1(fabs) FERRY_LIBM1(floor) FERRY_LIBM1(ceil) FERRY_LIBM1(trunc) FERRY_LIBM1(rint) FERRY_LIBM1(sqrt)
FERRY_LIBM1(cbrt) FERRY_LIBM1(exp) FERRY_LIBM1(exp2) FERRY_LIBM1(expm1) FERRY_LIBM1(log) FERRY_LIBM1(log2)
FERRY_LIBM1(log10) FERRY_LIBM1(log1p) FERRY_LIBM1(sin) FERRY_LIBM1(cos) FERRY_LIBM1(tan) FERRY_LIBM1(asin)
FERRY_LIBM1(acos) FERRY_LIBM1(atan) FERRY_LIBM1(sinh) FERRY_LIBM1(cosh) FERRY_LIBM1(tanh) FERRY_LIBM1(asinh)
FERRY_LIBM1(acosh) FERRY_LIBM1(atanh) FERRY_LIBM1(erf) FERRY_LIBM1(erfc) FERRY_LIBM1(lgamma)
FERRY_LIBM2(copysign) FERRY_LIBM2(atan2) FERRY_LIBM2(pow) FERRY_LIBM2(fmod) FERRY_LIBM2(hypot)
extern "C" double frexp(double, int*) noexcept;
extern "C" double ldexp(double, int) noexcept;
// clang-format on

#include "ferry/vector_maths.h"

template <class A, class B>
constexpr auto min(A a, B b) {
  return b < a ? b : a;
}

template <class A, class B>
constexpr auto max(A a, B b) {
  return b > a ? b : a;
}
