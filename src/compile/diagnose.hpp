#pragma once

#include <string>

#include "compile/request.hpp"

namespace ferry::detail {

/// Throws for a request that did not compile: the compiler's first errors, and what to do where ferry can tell.
[[noreturn]] void explain_failure(const Request& request, const Target& target, const std::string& log);

}  // namespace ferry::detail
