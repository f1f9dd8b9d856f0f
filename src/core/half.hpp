// IEEE binary16 conversions. The CPU device's cuda_fp16.h uses this file too, so it includes nothing.
#pragma once

namespace ferry {

inline float half_to_float(unsigned short half) {
  const unsigned magnitude = (half & 0x7fffU) << 13U;
  // Scaling by 2^112 moves the exponent's bias from 15 to 127, and normalises subnormals.
  const auto finite = __builtin_bit_cast(unsigned, __builtin_bit_cast(float, magnitude) * 0x1p112F);
  const unsigned bits = (half & 0x7c00U) == 0x7c00U ? magnitude | 0x7f800000U : finite;
  return __builtin_bit_cast(float, bits | ((half & 0x8000U) << 16U));
}

/// Rounds once, to nearest, ties to even.
inline unsigned short half_from_double(double value) {
  using U64 = unsigned long long;
  const auto bits = __builtin_bit_cast(U64, value);
  const U64 sign = (bits >> 48U) & 0x8000U;
  const U64 magnitude = bits & ~(U64{1} << 63U);
  const double size = __builtin_fabs(value);
  U64 half = 0;
  if (__builtin_isnan(value) != 0) {
    half = 0x7e00U;
  } else if (size >= 65520.0) {
    half = 0x7c00U;
  } else if (size < 0x1p-14) {
    half = static_cast<U64>(__builtin_rint(size * 0x1p24));
  } else {
    const U64 rounded = magnitude + ((U64{1} << 41U) - 1) + ((magnitude >> 42U) & 1U);
    half = (rounded >> 42U) - (U64{1023 - 15} << 10U);
  }
  return static_cast<unsigned short>(sign | half);
}

}  // namespace ferry
