// Half precision for the CPU device. Each operation is done in a wider type and rounded once.
#pragma once

#include "ferry/half.hpp"

struct __half_raw {
  unsigned short x;
};

struct alignas(2) __half {
  __half() = default;
  __half(__half_raw raw) : bits(raw.x) {}
  template <class Number, class = typename std::enable_if<std::is_arithmetic<Number>::value>::type>
  __half(Number value) : bits(ferry::half_from_double(double(value))) {}
  operator float() const { return ferry::half_to_float(bits); }
  operator __half_raw() const { return {bits}; }

  unsigned short bits;
};

struct alignas(4) __half2 {
  __half2() = default;
  __half2(__half low, __half high) : x(low), y(high) {}

  __half x, y;
};

typedef __half half;
typedef __half2 half2;

inline float __half2float(__half x) { return x; }
inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __double2half(double x) { return x; }
inline __half __int2half_rn(int x) { return x; }
inline __half __uint2half_rn(unsigned x) { return x; }
inline int __half2int_rn(__half x) { return __float2int_rn(x); }
inline int __half2int_rz(__half x) { return __float2int_rz(x); }
inline unsigned short __half_as_ushort(__half x) { return x.bits; }
inline short __half_as_short(__half x) { return short(x.bits); }
inline __half __ushort_as_half(unsigned short x) { return __half_raw{x}; }
inline __half __short_as_half(short x) { return __half_raw{(unsigned short)x}; }

inline __half2 make_half2(__half low, __half high) { return {low, high}; }
inline __half2 __halves2half2(__half low, __half high) { return {low, high}; }
inline __half2 __half2half2(__half x) { return {x, x}; }
inline __half2 __float2half2_rn(float x) { return {x, x}; }
inline __half2 __floats2half2_rn(float low, float high) { return {low, high}; }
inline __half2 __float22half2_rn(float2 x) { return {x.x, x.y}; }
inline float2 __half22float2(__half2 x) { return {x.x, x.y}; }
inline __half __low2half(__half2 x) { return x.x; }
inline __half __high2half(__half2 x) { return x.y; }
inline float __low2float(__half2 x) { return x.x; }
inline float __high2float(__half2 x) { return x.y; }
inline __half2 __lowhigh2highlow(__half2 x) { return {x.y, x.x}; }

#define FERRY_HALF_ARITHMETIC(name, op)                                                     \
  inline __half name(__half a, __half b) { return float(a) op float(b); }                   \
  inline __half operator op(__half a, __half b) { return name(a, b); }                      \
  inline __half& operator op##=(__half & a, __half b) { return a = name(a, b); }            \
  inline __half2 name##2(__half2 a, __half2 b) { return {name(a.x, b.x), name(a.y, b.y)}; } \
  inline __half2 operator op(__half2 a, __half2 b) { return name##2(a, b); }                \
  inline __half2& operator op##=(__half2 & a, __half2 b) { return a = name##2(a, b); }
FERRY_HALF_ARITHMETIC(__hadd, +)
FERRY_HALF_ARITHMETIC(__hsub, -)
FERRY_HALF_ARITHMETIC(__hmul, *)
FERRY_HALF_ARITHMETIC(__hdiv, /)
inline __half2 __h2div(__half2 a, __half2 b) { return a / b; }
inline __half __hfma(__half a, __half b, __half c) { return double(float(a)) * float(b) + float(c); }
inline __half2 __hfma2(__half2 a, __half2 b, __half2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
inline __half __hmin(__half a, __half b) { return fminf(a, b); }
inline __half __hmax(__half a, __half b) { return fmaxf(a, b); }
inline __half2 __hmin2(__half2 a, __half2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
inline __half2 __hmax2(__half2 a, __half2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }

inline bool __heq(__half a, __half b) { return float(a) == float(b); }
inline bool __hne(__half a, __half b) { return float(a) < float(b) || float(a) > float(b); }
inline bool __hlt(__half a, __half b) { return float(a) < float(b); }
inline bool __hle(__half a, __half b) { return float(a) <= float(b); }
inline bool __hgt(__half a, __half b) { return float(a) > float(b); }
inline bool __hge(__half a, __half b) { return float(a) >= float(b); }
inline bool __hisnan(__half x) { return std::isnan(float(x)); }
inline int __hisinf(__half x) { return std::isinf(float(x)) ? (float(x) < 0 ? -1 : 1) : 0; }

#define FERRY_HALF_FUNCTION(name, pair, result) \
  inline __half name(__half half) {             \
    const float x = half;                       \
    return result;                              \
  }                                             \
  inline __half2 pair(__half2 x) { return {name(x.x), name(x.y)}; }
FERRY_HALF_FUNCTION(__hneg, __hneg2, -x)
FERRY_HALF_FUNCTION(__habs, __habs2, fabsf(x))
FERRY_HALF_FUNCTION(hsqrt, h2sqrt, sqrtf(x))
FERRY_HALF_FUNCTION(hrsqrt, h2rsqrt, rsqrtf(x))
FERRY_HALF_FUNCTION(hrcp, h2rcp, 1 / x)
FERRY_HALF_FUNCTION(hexp, h2exp, expf(x))
FERRY_HALF_FUNCTION(hexp2, h2exp2, exp2f(x))
FERRY_HALF_FUNCTION(hlog, h2log, logf(x))
FERRY_HALF_FUNCTION(hlog2, h2log2, log2f(x))
FERRY_HALF_FUNCTION(hlog10, h2log10, log10f(x))
FERRY_HALF_FUNCTION(hsin, h2sin, sinf(x))
FERRY_HALF_FUNCTION(hcos, h2cos, cosf(x))
FERRY_HALF_FUNCTION(hfloor, h2floor, floorf(x))
FERRY_HALF_FUNCTION(hceil, h2ceil, ceilf(x))
FERRY_HALF_FUNCTION(htrunc, h2trunc, truncf(x))
FERRY_HALF_FUNCTION(hrint, h2rint, rintf(x))
inline __half operator-(__half x) { return __hneg(x); }
inline __half2 operator-(__half2 x) { return __hneg2(x); }

inline __half atomicAdd(__half* address, __half value) {
  return ferry_cpu::update(address, [=](__half old) { return old + value; });
}
inline __half2 atomicAdd(__half2* address, __half2 value) {
  return ferry_cpu::update(address, [=](__half2 old) { return old + value; });
}
