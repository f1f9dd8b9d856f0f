// CUDA's integer intrinsics and its casts.
#pragma once

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned long long __brevll(unsigned long long x) {
  x = (x >> 1 & 0x5555555555555555) | (x & 0x5555555555555555) << 1;
  x = (x >> 2 & 0x3333333333333333) | (x & 0x3333333333333333) << 2;
  return __builtin_bswap64((x >> 4 & 0x0f0f0f0f0f0f0f0f) | (x & 0x0f0f0f0f0f0f0f0f) << 4);
}
inline unsigned __brev(unsigned x) { return unsigned(__brevll(x) >> 32); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mul24(int a, int b) { return int(unsigned(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8)); }
inline int __mulhi(int a, int b) { return int((long long)a * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned((unsigned long long)a * b >> 32); }
inline long long __mul64hi(long long a, long long b) { return (long long)((__int128)a * b >> 64); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned long long)((unsigned __int128)a * b >> 64);
}
inline unsigned __sad(int a, int b, unsigned c) { return (a > b ? unsigned(a) - b : unsigned(b) - a) + c; }
inline unsigned __usad(unsigned a, unsigned b, unsigned c) { return (a > b ? a - b : b - a) + c; }
inline unsigned __uhadd(unsigned a, unsigned b) { return unsigned(((unsigned long long)a + b) >> 1); }
inline int __hadd(int a, int b) { return int(((long long)a + b) >> 1); }
inline int __rhadd(int a, int b) { return int(((long long)a + b + 1) >> 1); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
  return unsigned(((unsigned long long)high << 32 | low) << (by & 31) >> 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return unsigned(((unsigned long long)high << 32 | low) >> (by & 31));
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

#define FERRY_REINTERPRET(name, To, From) \
  inline To name(From value) { return __builtin_bit_cast(To, value); }
FERRY_REINTERPRET(__float_as_int, int, float)
FERRY_REINTERPRET(__float_as_uint, unsigned, float)
FERRY_REINTERPRET(__int_as_float, float, int)
FERRY_REINTERPRET(__uint_as_float, float, unsigned)
FERRY_REINTERPRET(__double_as_longlong, long long, double)
FERRY_REINTERPRET(__longlong_as_double, double, long long)
inline int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return int(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double((long long)((unsigned long long)high << 32 | unsigned(low)));
}

// To an integer: out of range saturates, and NaN gives 0.
#define FERRY_ROUND(name, To, From, low, high, rounded)                        \
  inline To name(From x) {                                                     \
    const From r = rounded;                                                    \
    return r != r ? 0 : r <= From(low) ? low : r >= From(high) ? high : (To)r; \
  }
#define FERRY_ROUNDINGS(name, To, From, low, high)           \
  FERRY_ROUND(name##_rn, To, From, low, high, std::rint(x))  \
  FERRY_ROUND(name##_rz, To, From, low, high, std::trunc(x)) \
  FERRY_ROUND(name##_rd, To, From, low, high, std::floor(x)) \
  FERRY_ROUND(name##_ru, To, From, low, high, std::ceil(x))
#define FERRY_CONVERSIONS(Real)                                                 \
  FERRY_ROUNDINGS(__##Real##2##int, int, Real, INT_MIN, INT_MAX)                \
  FERRY_ROUNDINGS(__##Real##2##uint, unsigned, Real, 0U, UINT_MAX)              \
  FERRY_ROUNDINGS(__##Real##2##ll, long long, Real, LLONG_MIN, LLONG_MAX)       \
  FERRY_ROUNDINGS(__##Real##2##ull, unsigned long long, Real, 0ULL, ULLONG_MAX) \
  inline Real __int2##Real##_rn(int x) { return Real(x); }                      \
  inline Real __uint2##Real##_rn(unsigned x) { return Real(x); }                \
  inline Real __ll2##Real##_rn(long long x) { return Real(x); }                 \
  inline Real __ull2##Real##_rn(unsigned long long x) { return Real(x); }
FERRY_CONVERSIONS(float)
FERRY_CONVERSIONS(double)
inline float __double2float_rn(double x) { return float(x); }
