// The Fourier transform of one contiguous line on the host.
#pragma once

#include "ops/libraries/fft.hpp"

namespace ferry::detail::ops {

class LineFft {
 public:
  static constexpr std::size_t kAlignment = 64;
  static std::byte* aligned(std::byte* room) { return room + (-reinterpret_cast<std::uintptr_t>(room) % kAlignment); }

  virtual ~LineFft() = default;

  /// For a signal of `length`, and not normalised. The lines are aligned and apart, and `from` may be overwritten.
  virtual void transform(std::byte* to, std::byte* from, int length) = 0;
};

/// The built-in one, so that bits do not depend on what is installed, unless FERRY_FFT names a library.
std::unique_ptr<LineFft> make_line_fft(const Transform& transform, DType type);

}  // namespace ferry::detail::ops
