#pragma once

#include "plan/plan.hpp"

namespace ferry::detail {

/// Divides each result among the cards, the hosts and the scratch folder, and gives caches what room is left. A pass
/// may lose workers to make room.
void assign_storage(const Program& program, Plan& plan, const CardContents& inherited);

}  // namespace ferry::detail
