#pragma once

#include "cli/arguments.hpp"
#include "cluster/world.hpp"

namespace ferry {

/// Reads the job files, and gives each the `--set` values that it has params for.
std::vector<Job> load_jobs(const Arguments& arguments, const World& world);

Status run_command(const Arguments& arguments, const World& world, const Log& log);
Status check_command(const Arguments& arguments, const Log& log);
Status verify_command(const Arguments& arguments, const Log& log);
Status devices_command(const Arguments& arguments, const World& world);

}  // namespace ferry
