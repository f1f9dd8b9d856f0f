#pragma once

#include "compute/translate.hpp"
#include "plan/bind.hpp"

namespace ferry::detail::compute {

/// Turns each run of `compute` steps into kernel steps with generated source, and library calls.
Lowering lowering_for(bool is_gpu, const std::vector<LibraryFunction>& library);

}  // namespace ferry::detail::compute
