#pragma once

#include "compile/request.hpp"

namespace ferry::detail {

/// A CUDA source with its own headers put in, and without what its kernel cannot reach: `main`, launches, other
/// kernels, and headers for the host. What is left keeps its files and lines. It goes by names, not by parsing, so a
/// compiler has the last word.
std::string device_code_of(const Request& request);

/// A `__constant__` variable that the kernel names, that only the source's host code gives a value, and that is not
/// among the request's symbols. It would be all zeros.
std::optional<std::string> unset_constant_of(const Request& request);

}  // namespace ferry::detail
