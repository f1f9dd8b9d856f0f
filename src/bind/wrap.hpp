#pragma once

#include "bind/target.hpp"

namespace ferry::detail {

/// The step for a user's kernel. With `wrap`, it runs on copies of its arrays that go on periodically for a halo beyond
/// each end, and the steps that make those and crop them come before and after it.
std::vector<Step> with_wrapping(Program& program, const KernelSpec& spec, const FormulaTarget& target);

}  // namespace ferry::detail
