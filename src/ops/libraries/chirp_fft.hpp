#pragma once

#include "ops/libraries/line_fft.hpp"

namespace ferry::detail::ops {

/// The built-in transform of any length. One that is not smooth goes by way of a longer one that is.
std::unique_ptr<LineFft> make_builtin_fft(const Transform& transform, DType type);

}  // namespace ferry::detail::ops
