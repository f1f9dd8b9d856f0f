#pragma once

#include "session/session.hpp"

namespace ferry::detail {

/// Runs each step on a sample, uncut and cut in several ways, and gives an error for each step whose promise is
/// untrue. It writes no file.
std::vector<Error> verify_job(Job job, const Session& session);

}  // namespace ferry::detail
