// What the host tells the kernel in convert.cuh. The host includes it too.
#pragma once

namespace fx::conversion {

inline constexpr int kThreads = 256;
/// A step takes a byte: its Step in the upper half, and the type that it leaves in the lower.
inline constexpr int kMostSteps = 16;
inline constexpr int kMostMarks = 8;

/// As ferry::DType numbers them.
enum Type : unsigned { kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF16, kF32, kF64, kC64, kC128 };

/// A step that *doubts* a value leaves it to the host, which refuses it or knows what it becomes.
enum Step : unsigned {
  kEnd,
  kCast,          ///< As `astype`. It doubts a float that an integer type cannot hold.
  kCheckedCast,   ///< It also doubts an overflow, and an imaginary part that would be lost.
  kExactCast,     ///< It also doubts a fraction that would be lost.
  kFindMissing,   ///< Notes whether the value is a mark, or is outside the limits.
  kScale,         ///< `x * scale + offset` in the value's type, rounded twice.
  kBlank,         ///< NaN if it was missing.
  kMask,          ///< Whether it was missing.
  kDoubtMissing,  ///< Doubts it if it was missing.
  kDoubtLarge,    ///< Doubts an integer beyond 2^53 that is not missing.
  kMultiply,      ///< A float64 times the factor.
  kPack,          ///< `(x - offset) / scale`, with the first mark for NaN. Only `factor` may land on a mark.
};

}  // namespace fx::conversion
