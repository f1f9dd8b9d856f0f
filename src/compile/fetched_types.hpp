#pragma once

#include "compile/request.hpp"

namespace ferry::detail {

/// Whether each texture fetch of a kernel says that it gives floats, as `tex2D<float>` does, perhaps by a define.
bool fetches_only_floats(const Request& request);

}  // namespace ferry::detail
