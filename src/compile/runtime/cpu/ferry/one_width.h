// libm's scalar functions and libmvec's of each width round differently, and which one an element gets depends on
// where it falls in its tile. So the link sends every call to the 256-bit version, through wrappers made from these.
#pragma once

template <class Real, int kWidth>
struct Simd {
  typedef Real Vector __attribute__((vector_size(kWidth * sizeof(Real))));
};

/// Applies `function`, which takes 256-bit vectors, to scalars or vectors of any width.
template <class Real, class Function, class Value, class... More>
inline Value in_256_bits(Function function, Value first, More... more) {
  constexpr int kWidth = 32 / sizeof(Real);
  constexpr int kGiven = sizeof(Value) / sizeof(Real);
  Value result;
#ifdef __AVX512F__
  // GCC would move each element alone, and join the halves in memory, which takes longer than the function.
  if constexpr (kGiven == 2 * kWidth) {
    using Half = typename Simd<Real, kWidth>::Vector;
    const auto half_of = [](Value value, bool is_high) {
      Half half;
      if (is_high) {
        asm("vextractf64x4 $1, %1, %0" : "=v"(half) : "v"(value));
      } else {
        asm("vmovaps %t1, %0" : "=x"(half) : "x"(value));
      }
      return half;
    };
    const Half low = function(half_of(first, false), half_of(more, false)...);
    const Half high = function(half_of(first, true), half_of(more, true)...);
    asm("vinsertf64x4 $1, %2, %g1, %0" : "=v"(result) : "v"(low), "v"(high));
    return result;
  }
#endif
  for (int at = 0; at < kGiven; at += kWidth) {
    const auto widen = [at](Value value) {
      Real given[kGiven];
      __builtin_memcpy(given, &value, sizeof value);
      typename Simd<Real, kWidth>::Vector wide;
      for (int i = 0; i < kWidth; ++i) wide[i] = given[(at + i) % kGiven];
      return wide;
    };
    const auto part = function(widen(first), widen(more)...);
    __builtin_memcpy(reinterpret_cast<char*>(&result) + at * sizeof(Real), &part,
                     sizeof(Value) < 32 ? sizeof(Value) : 32);
  }
  return result;
}

#define FERRY_WIDE(Real) Simd<Real, 32 / sizeof(Real)>::Vector
#define FERRY_WRAPPER extern "C" __attribute__((visibility("hidden")))
// The last argument is the type that `symbol` takes.
#define FERRY_WRAP1(symbol, wide, Real, ...)          \
  extern "C" FERRY_WIDE(Real) wide(FERRY_WIDE(Real)); \
  FERRY_WRAPPER __VA_ARGS__ __wrap_##symbol(__VA_ARGS__ a) { return in_256_bits<Real>(wide, a); }
#define FERRY_WRAP2(symbol, wide, Real, ...)                            \
  extern "C" FERRY_WIDE(Real) wide(FERRY_WIDE(Real), FERRY_WIDE(Real)); \
  FERRY_WRAPPER __VA_ARGS__ __wrap_##symbol(__VA_ARGS__ a, __VA_ARGS__ b) { return in_256_bits<Real>(wide, a, b); }
