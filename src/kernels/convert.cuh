// Converts, unpacks or packs elements, with the bits that the host gives. One kernel serves every type and packing, so
// it is compiled once: its steps are arguments, and all threads branch alike on them. It keeps up with the bus.
//
// A GPU's arithmetic gives one NaN for all, while the host's keeps the payload. So NaN never meets arithmetic here.
#pragma once

#include "kernels/conversion_steps.cuh"

namespace fx::conversion {

using Bits = unsigned long long;

/// An integer has its sign in all upper bits. A float has its own bits, whatever its width.
struct Value {
  Bits real, imag;
};

struct Constants {
  double scale, offset, factor;
  /// Integers as they are, and floats as float64. The limits for packing are float64 for any type.
  Bits least, most, marks[kMostMarks];
  unsigned mark_count;
};

inline bool is_signed(Type type) { return type >= kI8 && type <= kI64; }
inline bool is_float(Type type) { return type >= kF16; }
inline Type real_type(Type type) { return type == kC64 ? kF32 : type == kC128 ? kF64 : type; }
inline unsigned real_bytes(Type type) { return 1U << (0x32321321032100ULL >> 4 * type & 3); }

inline double as_double(Bits bits) { return __longlong_as_double(static_cast<long long>(bits)); }
inline Bits bits_of(double value) { return static_cast<Bits>(__double_as_longlong(value)); }
inline float as_float(Bits bits) { return __uint_as_float(static_cast<unsigned>(bits)); }
inline Bits infinity(Type type) { return type == kF16 ? 0x7c00 : type == kF32 ? 0x7f800000 : 0x7ffULL << 52; }
inline Bits quiet_bit(Type type) { return type == kF16 ? 0x200 : type == kF32 ? 0x400000 : 1ULL << 51; }
inline Bits magnitude(Bits bits, Type type) { return bits & ((1ULL << (8 * real_bytes(type) - 1)) - 1); }
inline bool is_nan(Bits bits, Type type) { return magnitude(bits, type) > infinity(type); }
inline bool is_finite(Bits bits, Type type) { return !is_float(type) || magnitude(bits, type) < infinity(type); }
inline bool is_zero(Bits bits, Type type) { return (is_float(type) ? magnitude(bits, type) : bits) == 0; }

inline Bits wrapped(Bits bits, Type type) {
  const unsigned spare = 64 - 8 * real_bytes(type);
  return is_signed(type) ? static_cast<Bits>(static_cast<long long>(bits << spare) >> spare) : bits << spare >> spare;
}

inline Bits float_from_half(Bits half) {
  const Bits rest = (half & 0x7fff) << 13;
  const Bits bits = (half & 0x7c00) == 0x7c00 ? rest | 0x7f800000 : __float_as_uint(as_float(rest) * 0x1p112F);
  return bits | (half & 0x8000) << 16;
}

inline Bits half_from_double(Bits bits) {
  const Bits rest = magnitude(bits, kF64), sign = bits >> 48 & 0x8000;
  if (is_nan(bits, kF64)) return sign | 0x7e00;
  if (as_double(rest) >= 65520.0) return sign | 0x7c00;
  if (as_double(rest) < 0x1p-14) return sign | static_cast<Bits>(rint(as_double(rest) * 0x1p24));
  return sign | (((rest + ((1ULL << 41) - 1) + (rest >> 42 & 1)) >> 42) - ((1023ULL - 15) << 10));
}

/// Of any real type, as a float64.
inline Bits widened(Bits bits, Type type) {
  if (type == kF64) return bits;
  if (!is_float(type)) return bits_of(is_signed(type) ? double(static_cast<long long>(bits)) : double(bits));
  if (type == kF16) bits = float_from_half(bits);
  if (is_nan(bits, kF32)) return bits >> 31 << 63 | infinity(kF64) | quiet_bit(kF64) | (bits & 0x7fffff) << 29;
  return bits_of(as_float(bits));
}

inline Bits as_single(Bits bits, Type type) {
  if (type == kF16) return float_from_half(bits);
  if (!is_float(type)) return __float_as_uint(is_signed(type) ? float(static_cast<long long>(bits)) : float(bits));
  if (is_nan(bits, kF64)) return bits >> 63 << 31 | infinity(kF32) | quiet_bit(kF32) | (bits >> 29 & 0x7fffff);
  return __float_as_uint(float(as_double(bits)));
}

inline Bits cast_real(Bits bits, Type from, Type to, Step step, bool& is_doubted) {
  if (from == to) return bits;
  const bool is_checked = step != kCast;
  if (is_float(to)) {
    const Bits wide = to == kF32 ? 0 : widened(bits, from);
    const Bits result = to == kF32 ? as_single(bits, from) : to == kF16 ? half_from_double(wide) : wide;
    is_doubted |= is_checked && is_finite(bits, from) && !is_finite(result, to);
    return result;
  }
  if (!is_float(from)) {
    const Bits result = to == kBool ? bits != 0 : wrapped(bits, to);
    is_doubted |= is_checked && (result != bits || (is_signed(from) != is_signed(to) && bits >> 63 != 0));
    return result;
  }
  const double value = as_double(widened(bits, from)), whole = trunc(value);
  if (to == kBool) {
    is_doubted |= (is_checked && is_nan(bits, from)) || (step == kExactCast && value != 0 && value != 1);
    return !is_zero(bits, from);
  }
  const double half_range = double(1ULL << (8 * real_bytes(to) - 1));
  const bool fits = is_signed(to) ? whole >= -half_range && whole < half_range : whole >= 0 && whole < 2 * half_range;
  is_doubted |= !fits || (step == kExactCast && whole != value);
  return !fits ? 0 : is_signed(to) ? static_cast<Bits>(static_cast<long long>(whole)) : static_cast<Bits>(whole);
}

inline Value cast(Value x, Type from, Type to, Step step, bool& is_doubted) {
  Value y{cast_real(x.real, real_type(from), real_type(to), step, is_doubted), 0};
  if (from < kC64 || x.imag == 0) return y;
  if (to < kC64) {
    is_doubted |= !is_zero(x.imag, real_type(from)) && (step != kCast || to == kBool);
  } else if (from == to) {
    y.imag = x.imag;
  } else {
    y.imag = to == kC128 ? widened(x.imag, kF32) : as_single(x.imag, kF64);
    is_doubted |= step != kCast && is_finite(x.imag, real_type(from)) && !is_finite(y.imag, real_type(to));
  }
  return y;
}

inline bool is_mark(Bits bits, Type type, const Constants& c) {
  const Bits key = is_float(type) ? widened(bits, type) : bits;
  bool is_found = false;
#pragma unroll
  for (unsigned i = 0; i < kMostMarks; ++i) {
    if (i < c.mark_count) is_found |= is_float(type) ? as_double(key) == as_double(c.marks[i]) : key == c.marks[i];
  }
  return is_found;
}

inline bool is_outside(Bits bits, Type type, const Constants& c) {
  if (is_float(type)) {
    const double value = as_double(widened(bits, type));
    return value < as_double(c.least) || value > as_double(c.most);
  }
  const Bits shift = is_signed(type) ? 1ULL << 63 : 0;
  return bits + shift < c.least + shift || bits + shift > c.most + shift;
}

inline Bits scaled(Bits bits, Type type, const Constants& c) {
  if (is_nan(bits, type)) return bits | quiet_bit(type);
  if (type == kF32) return __float_as_uint(as_float(bits) * float(c.scale) + float(c.offset));
  return bits_of(as_double(bits) * c.scale + c.offset);
}

inline Bits packed(Bits bits, Type from, Type to, const Constants& c, bool& is_doubted) {
  const bool is_missing = is_nan(bits, from);
  if (is_missing && !is_float(to)) {
    is_doubted |= c.mark_count == 0;
    return c.marks[0];
  }
  if (is_missing && c.mark_count == 0) return infinity(to) | quiet_bit(to);
  double raw = is_missing     ? as_double(c.marks[0])
               : from == kF32 ? double((as_float(bits) - float(c.offset)) / float(c.scale))
                              : (as_double(bits) - c.offset) / c.scale;
  if (!is_float(to)) raw = rint(raw);
  const Bits result = cast_real(bits_of(raw), kF64, to, kCheckedCast, is_doubted);
  if (is_missing) return result;
  is_doubted |= !(raw >= as_double(c.least) && raw < as_double(c.most));
  is_doubted |= is_mark(result, to, c) && as_double(widened(bits, from)) != c.factor;
  return result;
}

inline Value converted(Value x, Type& type, Bits steps, Bits later_steps, const Constants& c, bool& is_doubted) {
  bool is_missing = false;
  for (; steps != 0; steps = steps >> 8 | later_steps << 56, later_steps >>= 8) {
    const Step step = Step(steps >> 4 & 15);
    const Type to = Type(steps & 15);
    if (step <= kExactCast) x = cast(x, type, to, step, is_doubted);
    if (step == kFindMissing) is_missing = is_mark(x.real, type, c) || is_outside(x.real, type, c);
    if (step == kScale) x.real = scaled(x.real, type, c);
    if (step == kBlank && is_missing) x.real = infinity(type) | quiet_bit(type);
    if (step == kMask) x.real = is_missing;
    if (step == kDoubtMissing) is_doubted |= is_missing;
    if (step == kDoubtLarge)
      is_doubted |= !is_missing && (is_signed(type) ? x.real + (1ULL << 53) > 1ULL << 54 : x.real > 1ULL << 53);
    if (step == kMultiply)
      x.real = is_nan(x.real, kF64) ? x.real | quiet_bit(kF64) : bits_of(as_double(x.real) * c.factor);
    if (step == kPack) x.real = packed(x.real, type, to, c, is_doubted);
    type = to;
  }
  return x;
}

inline Bits load(const void* from, Bits at, Type type) {
  const unsigned bytes = real_bytes(type);
  return wrapped(bytes == 1   ? static_cast<const unsigned char*>(from)[at]
                 : bytes == 2 ? static_cast<const unsigned short*>(from)[at]
                 : bytes == 4 ? static_cast<const unsigned*>(from)[at]
                              : static_cast<const Bits*>(from)[at],
                 type);
}

inline void store(void* to, Bits at, Type type, Bits bits) {
  const unsigned bytes = real_bytes(type);
  if (bytes == 1) static_cast<unsigned char*>(to)[at] = static_cast<unsigned char>(bits);
  if (bytes == 2) static_cast<unsigned short*>(to)[at] = static_cast<unsigned short>(bits);
  if (bytes == 4) static_cast<unsigned*>(to)[at] = static_cast<unsigned>(bits);
  if (bytes == 8) static_cast<Bits*>(to)[at] = bits;
}

/// The elements lie in runs of `run`, within three loops, the innermost first. Strides are in elements. It sets
/// `*doubt` if it doubts any value.
__global__ void __launch_bounds__(kThreads, 1)
    convert(void* to, const void* from, unsigned* doubt, unsigned count, unsigned run, unsigned length0, Bits to0,
            Bits from0, unsigned length1, Bits to1, Bits from1, Bits to2, Bits from2, unsigned from_type, Bits steps,
            Bits later_steps, double scale, double offset, double factor, Bits least, Bits most, unsigned mark_count,
            Bits m0, Bits m1, Bits m2, Bits m3, Bits m4, Bits m5, Bits m6, Bits m7) {
  const Constants constants{scale, offset, factor, least, most, {m0, m1, m2, m3, m4, m5, m6, m7}, mark_count};
  bool is_doubted = false;
  for (unsigned i = blockIdx.x * kThreads + threadIdx.x; i < count; i += gridDim.x * kThreads) {
    Bits to_at = i, from_at = i;
    if (run != count) {
      const unsigned a = i / run % length0, b = i / run / length0 % length1, c = i / run / length0 / length1;
      to_at = i % run + a * to0 + b * to1 + c * to2;
      from_at = i % run + a * from0 + b * from1 + c * from2;
    }
    Type type = Type(from_type);
    const unsigned is_pair = type >= kC64;
    Value x{load(from, from_at << is_pair, type), is_pair ? load(from, 2 * from_at + 1, type) : 0};
    x = converted(x, type, steps, later_steps, constants, is_doubted);
    store(to, to_at << (type >= kC64), type, x.real);
    if (type >= kC64) store(to, 2 * to_at + 1, type, x.imag);
  }
  if (is_doubted) atomicOr(doubt, 1U);
}

}  // namespace fx::conversion
