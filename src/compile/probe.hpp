// Reading signatures from what the compilers report. See runtime/common/ferry/probe.h for the other half.
#pragma once

#include <string>
#include <string_view>

#include "core/signature.hpp"

namespace ferry::detail {

/// The parameter of a type as the demangler spells it. `bytes` is the size of the value, or of what it refers to.
Parameter describe_parameter(std::string_view spelling, std::size_t bytes);

/// The signature in the mangled name of an instance of `ferry_signature`.
Signature parse_signature(const std::string& mangled);

/// The parts of `list` between commas that are outside all brackets.
std::vector<std::string> split_arguments(std::string_view list);

}  // namespace ferry::detail
