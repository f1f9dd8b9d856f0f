// A plan, for people and for programs.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "plan/plan.hpp"

namespace ferry::detail {

/// A line for each of the job's own arrays.
Strings describe_arrays(const Program& program);
/// Lines for the plan's stages. `passes` counts those that have been told, in this plan or an earlier segment's.
Strings describe_stages(const Program& program, const Plan& plan, const std::string& indent, int& passes);
/// Both of those.
std::string describe_plan(const Program& program, const Plan& plan);

// docs/commands.md has the fields.
nlohmann::ordered_json arrays_to_json(const Program& program);
nlohmann::ordered_json passes_to_json(const Program& program, const Plan& plan);

/// What its user could do better.
Strings warnings_of(const Program& program, const Plan& plan);

}  // namespace ferry::detail
