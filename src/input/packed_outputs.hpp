#pragma once

#include "input/input.hpp"

namespace ferry::detail {

/// Decides which outputs ferry packs, and what a value means that equals an output's mark for missing values. It gives
/// copies the marks of their inputs, and refuses an output that might be packed twice. `inputs` are before their
/// slices.
void settle_packing(Job& job, const std::map<std::string, Input>& inputs, const FindCallees& find_callees, Inputs& all);

}  // namespace ferry::detail
