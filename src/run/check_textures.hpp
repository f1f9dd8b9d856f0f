#pragma once

#include "session/build_steps.hpp"

namespace ferry::detail {

/// Refuses a texture that its kernel fetches with the wrong function, type or number of components. A GPU would give
/// wrong values for those without a word, while the CPU device notices as it runs.
void check_textures(const Program& program, const std::vector<Binary>& binaries, const BuildContext& context);

}  // namespace ferry::detail
