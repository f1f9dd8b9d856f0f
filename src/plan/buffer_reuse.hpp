#pragma once

#include "plan/plan.hpp"

namespace ferry::detail {

/// Lets a worker's slots that are never in use together have one buffer. A long chain of steps then needs less memory,
/// and stays in the cache.
void reuse_buffers(const Program& program, Pass& pass);

}  // namespace ferry::detail
