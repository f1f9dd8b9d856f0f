#pragma once

#include "ops/libraries/line_fft.hpp"

namespace ferry::detail::ops {

/// Whether a length has no prime factor above 13.
bool is_smooth(Index length);

/// The built-in transform of smooth lengths. Its bits do not depend on the width of the processor's vectors.
std::unique_ptr<LineFft> make_stockham_fft(const Transform& transform, DType type);

}  // namespace ferry::detail::ops
