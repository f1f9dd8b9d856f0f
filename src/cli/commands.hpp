#pragma once

#include "cli/arguments.hpp"

namespace ferry::detail {

Status check_command(const Arguments& arguments, const Log& log);
Status verify_command(const Arguments& arguments, const Log& log);
Status devices_command(const Arguments& arguments, const World& world);
Status tune_command(const Arguments& arguments, const World& world, const Log& log);
Status submit_command(const Arguments& arguments, const Log& log);

}  // namespace ferry::detail
