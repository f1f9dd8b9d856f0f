#pragma once

#include "plan/plan.hpp"

namespace ferry::detail {

/// The plan with the groups of `form_narrow_groups`. It shows where passes end that nothing has joined.
Plan make_narrow_plan(const Program& program, const Machine& machine);

}  // namespace ferry::detail
