// CUDA's vector types, with its sizes and alignments.
#pragma once

// clang-format off
#define FERRY_VECTORS(name, Type)                                                                    \
  struct name##1 { Type x; };                                                                        \
  struct alignas(2 * sizeof(Type)) name##2 { Type x, y; };                                           \
  struct name##3 { Type x, y, z; };                                                                  \
  struct alignas(sizeof(Type) < 4 ? 4 * sizeof(Type) : 16) name##4 { Type x, y, z, w; };             \
  constexpr name##1 make_##name##1(Type x) { return {x}; }                                           \
  constexpr name##2 make_##name##2(Type x, Type y) { return {x, y}; }                                \
  constexpr name##3 make_##name##3(Type x, Type y, Type z) { return {x, y, z}; }                     \
  constexpr name##4 make_##name##4(Type x, Type y, Type z, Type w) { return {x, y, z, w}; }

FERRY_VECTORS(char, signed char)
FERRY_VECTORS(uchar, unsigned char)
FERRY_VECTORS(short, short)
FERRY_VECTORS(ushort, unsigned short)
FERRY_VECTORS(int, int)
FERRY_VECTORS(uint, unsigned)
FERRY_VECTORS(long, long)
FERRY_VECTORS(ulong, unsigned long)
FERRY_VECTORS(longlong, long long)
FERRY_VECTORS(ulonglong, unsigned long long)
FERRY_VECTORS(float, float)
FERRY_VECTORS(double, double)
#undef FERRY_VECTORS
// clang-format on

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1) : x(width), y(height), z(depth) {}
  constexpr dim3(uint3 other) : x(other.x), y(other.y), z(other.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
