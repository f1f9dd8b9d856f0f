// Inputs that lack a part, as an aborted scan does.
#pragma once

#include "input/input.hpp"

namespace ferry::detail {

/// Refuses an input that lacks a part which `completeness` asks for, and says which slice it has. `whole` is the input
/// before its `slice` and `sel`, and `picked` after them.
void refuse_absent_parts(const ArraySpec& spec, const Input& whole, const Input& picked, Completeness completeness);

/// Why the length of that axis is only a guess, if it is.
std::optional<std::string> doubt_of_length(const Source& source, std::size_t axis);

}  // namespace ferry::detail
