#pragma once

#include "pipeline/statistics.hpp"
#include "session/session.hpp"
#include "store/bindings.hpp"

namespace ferry::detail {

/// Builds, plans and runs a program whose steps are bound, without checkpoints. All ranks call it together.
Statistics run_program(const Program& program, Bindings bindings, const Session& session, const CancelToken& cancel);

}  // namespace ferry::detail
