#pragma once

#include "pipeline/loaded_program.hpp"

namespace ferry::detail {

/// Refuses what only the built code can show: a block or its shared memory beyond the kernel's limits, an array larger
/// than its constant.
void check_launches(const Plan& plan, const LoadedProgram& loaded);
/// The same from the cubins, for a GPU that is elsewhere. False if some kernel is PTX, which does not tell.
bool check_launches(const Plan& plan, const Program& program, const std::vector<Binary>& binaries,
                    const Target& target);

}  // namespace ferry::detail
