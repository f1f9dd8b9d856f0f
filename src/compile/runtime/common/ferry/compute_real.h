// Booleans, integers and floating-point numbers.
#pragma once

#if !defined(__CUDACC_RTC__) && __has_include("ferry/half.hpp")  // Ferry itself has included it.
#include "ferry/half.hpp"
#endif

namespace fx {

template <class T>
constexpr bool kIsBool = false;
template <>
inline constexpr bool kIsBool<bool> = true;
template <class T>
constexpr bool kIsFloat = T(0.5) * 2 == 1;
template <class T>
constexpr bool kIsSigned = T(-1) < T(0);

template <bool kWide>
struct Unsigned {
  using Type = unsigned;
};
template <>
struct Unsigned<true> {
  using Type = unsigned long long;
};
/// Integers are computed as this, in which overflow wraps.
template <class T>
using Wrapping = typename Unsigned<(sizeof(T) > 4)>::Type;

struct Half {
  unsigned short bits;
};

#ifdef __CUDACC_RTC__
inline float widen(Half x) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x.bits));
  return value;
}
inline Half narrow(float x) {
  Half half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
  return half;
}
inline Half narrow(double x) {
  Half half;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half.bits) : "d"(x));
  return half;
}
#else
inline float widen(Half x) { return ferry::half_to_float(x.bits); }
inline Half narrow(double x) { return {ferry::half_from_double(x)}; }
#endif

/// A float's whole part as an int or a long long. Whatever does not fit gives the lowest value, as x86 does. C++ leaves
/// that open, and a GPU would clamp it.
template <class Whole, class Real>
inline Whole truncated(Real x) {
  constexpr Real kLimit = Real(Wrapping<Whole>(1) << (8 * sizeof(Whole) - 1));
  return Whole(::fabs(x) < kLimit ? x : -kLimit);
}

template <class To>
struct Convert {
  template <class From>
  static To from(From x) {
    if constexpr (!kIsFloat<From> || kIsFloat<To> || kIsBool<To>) {
      return To(x);
    } else if constexpr (sizeof(To) < 4) {
      return To(truncated<int>(x));
    } else if constexpr (kIsSigned<To>) {
      // GCC 12 turns a conversion there and back into trunc(), which would keep the sign of a zero.
      return truncated<To>(::trunc(x) + From(0));
    } else if constexpr (sizeof(To) == 4) {
      return To(truncated<long long>(x));
    } else {
      constexpr To kHalf = To(1) << 63;
      return x >= From(kHalf) ? To(truncated<long long>(x - From(kHalf))) ^ kHalf : To(truncated<long long>(x));
    }
  }
};
template <class To, class From>
inline To to(From x) {
  return Convert<To>::from(x);
}
template <class From>
inline float to_half(From x) {
  return widen(narrow(to<double>(x)));
}
inline float to_half(float x) { return widen(narrow(x)); }

// clang-format off
#define FX_ARITHMETIC(name, op)                          \
  template <class T> inline T name(T a, T b) {           \
    if constexpr (kIsFloat<T>) return a op b;            \
    else return T(Wrapping<T>(a) op Wrapping<T>(b));     \
  }
FX_ARITHMETIC(add, +)
FX_ARITHMETIC(subtract, -)
FX_ARITHMETIC(multiply, *)

#define FX_UNARY(name, Result, value) template <class T> inline Result name(T a) { return value; }
#define FX_BINARY(name, Result, value) template <class T> inline Result name(T a, T b) { return value; }
FX_BINARY(equal, bool, a == b)
FX_BINARY(not_equal, bool, a != b)
FX_BINARY(less, bool, a < b)
FX_BINARY(less_equal, bool, a <= b)
FX_BINARY(greater, bool, a > b)
FX_BINARY(greater_equal, bool, a >= b)
FX_BINARY(bitwise_and, T, (a & b))
FX_BINARY(bitwise_or, T, a | b)
FX_BINARY(bitwise_xor, T, a ^ b)
FX_BINARY(logical_and, T, (a & b))
FX_BINARY(logical_or, T, a | b)
FX_BINARY(logical_xor, T, a ^ b)
FX_UNARY(logical_not, T, !a)
FX_UNARY(invert, T, ~a)
inline bool invert(bool a) { return !a; }
FX_BINARY(left_shift, T, Wrapping<T>(b) < 8 * sizeof(T) ? T(Wrapping<T>(a) << b) : T(0))
FX_BINARY(right_shift, T, Wrapping<T>(b) < 8 * sizeof(T) ? T(a >> b) : T(a < 0 ? -1 : 0))
FX_BINARY(minimum, T, (a < b) | (a != a) ? a : b)
FX_BINARY(maximum, T, (a > b) | (a != a) ? a : b)
// GCC does not vectorise a comparison of booleans.
inline bool minimum(bool a, bool b) { return a & b; }
inline bool maximum(bool a, bool b) { return a | b; }
FX_BINARY(fmin, T, (a < b) | (b != b) ? a : b)
FX_BINARY(fmax, T, (a > b) | (b != b) ? a : b)
FX_UNARY(positive, T, a)
FX_UNARY(negative, T, kIsFloat<T> ? T(-a) : subtract(T(0), a))
FX_UNARY(square, T, multiply(a, a))
FX_UNARY(sign, T, a != a ? a : T((a > 0) - (a < 0)))
FX_UNARY(real, T, a)
FX_UNARY(imag, T, T(0))
FX_UNARY(conjugate, T, a)
FX_UNARY(isnan, bool, a != a)
FX_UNARY(isinf, bool, ::fabs(a) == T(INFINITY))
FX_UNARY(isfinite, bool, ::fabs(a) < T(INFINITY))
FX_UNARY(signbit, bool, ::copysign(T(1), a) < 0)
FX_UNARY(degrees, T, a * (T(180) / T(M_PI)))
FX_UNARY(radians, T, a * (T(M_PI) / T(180)))
FX_BINARY(copysign, T, ::copysign(a, b))

// An integer is left as it is.
#define FX_ROUNDING(name, function) \
  template <class T> inline T name(T a) { if constexpr (kIsFloat<T>) return ::function(a); else return a; }
FX_ROUNDING(floor, floor)
FX_ROUNDING(ceil, ceil)
FX_ROUNDING(trunc, trunc)
FX_ROUNDING(rint, rint)
FX_ROUNDING(round, rint)
// clang-format on

template <class T>
inline T absolute(T a) {
  if constexpr (kIsFloat<T>) {
    return ::fabs(a);
  } else {
    return a < 0 ? negative(a) : a;
  }
}

// clang-format off
#define FX_MATHS1(name, function)                           \
  inline float name(float a) { return ::function##f(a); }  \
  inline double name(double a) { return ::function(a); }
#define FX_MATHS2(name, function)                                       \
  inline float name(float a, float b) { return ::function##f(a, b); }  \
  inline double name(double a, double b) { return ::function(a, b); }
FX_MATHS1(sqrt, sqrt) FX_MATHS1(cbrt, cbrt) FX_MATHS1(exp, exp) FX_MATHS1(exp2, exp2) FX_MATHS1(expm1, expm1)
FX_MATHS1(log, log) FX_MATHS1(log2, log2) FX_MATHS1(log10, log10) FX_MATHS1(log1p, log1p) FX_MATHS1(sin, sin)
FX_MATHS1(cos, cos) FX_MATHS1(tan, tan) FX_MATHS1(arcsin, asin) FX_MATHS1(arccos, acos) FX_MATHS1(arctan, atan)
FX_MATHS1(sinh, sinh) FX_MATHS1(cosh, cosh) FX_MATHS1(tanh, tanh) FX_MATHS1(arcsinh, asinh) FX_MATHS1(arccosh, acosh)
FX_MATHS1(arctanh, atanh) FX_MATHS1(erf, erf) FX_MATHS1(erfc, erfc)
FX_MATHS2(arctan2, atan2) FX_MATHS2(power, pow) FX_MATHS2(fmod, fmod)
FX_BINARY(divide, T, a / b)
FX_UNARY(angle, T, arctan2(T(0), a))
#ifndef FERRY_FOR_GPU
FX_MATHS2(hypot, hypot)
#else
/// CUDA's may be an ulp off, so that the distance 5 falls into the ring below. This corrects the square root by its
/// exact residual (Borges, 2019), wherever no square overflows or loses bits.
template <class T>
inline T hypot(T x, T y) {
  constexpr T kLimit = T(sizeof(T) == 4 ? 1e14 : 1e140);
  const T a = ::fabs(x) < ::fabs(y) ? ::fabs(y) : ::fabs(x), b = ::fabs(x) < ::fabs(y) ? ::fabs(x) : ::fabs(y);
  if (b == 0) return a;
  if (!(a < kLimit && b > 1 / kLimit)) return ::hypot(x, y);
  const T root = sqrt(::fma(a, a, b * b));
  const T residual = ::fma(-b, b, root * root - a * a) + ::fma(root, root, -(root * root)) - ::fma(a, a, -(a * a));
  return root - residual / (2 * root);
}
#endif

/// Integers: by zero it is 0. The most negative by -1 would trap.
template <class T>
inline T fmod(T a, T b) {
  return b == 0 || (kIsSigned<T> && b == T(-1)) ? T(0) : T(a % b);
}
// clang-format on

template <class T>
inline T remainder(T a, T b) {
  const T rest = fmod(a, b);
  if constexpr (kIsFloat<T>) {
    if (rest == 0) return copysign(T(0), b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? add(rest, b) : rest;
}

template <class T>
inline T floor_divide(T a, T b) {
  const T rest = fmod(a, b);
  const bool rounds_down = rest != 0 && (rest < 0) != (b < 0);
  if constexpr (kIsFloat<T>) {
    const T quotient = (a - rest) / b - rounds_down;
    if (b == 0 || quotient == 0) return b == 0 ? a / b : copysign(T(0), a / b);
    return floor(quotient) + (quotient - floor(quotient) > T(0.5));
  } else {
    return b == 0 ? T(0) : kIsSigned<T> && b == T(-1) ? negative(a) : T(a / b - rounds_down);
  }
}

/// Integers. NumPy refuses a negative exponent; here it gives the whole part of the true result.
template <class T>
inline T power(T a, T b) {
  if (b < 0) return a == 1 || a == T(-1) ? (b % 2 == 0 ? T(1) : a) : T(0);
  T result = 1;
  for (; b != 0; b /= 2, a = square(a)) result = b % 2 == 0 ? result : multiply(result, a);
  return result;
}
}  // namespace fx
