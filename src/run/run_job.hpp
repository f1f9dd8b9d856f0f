#pragma once

#include "run/report.hpp"
#include "session/build_steps.hpp"
#include "session/session.hpp"

namespace ferry::detail {

/// Checks, plans and runs a job, and notes in `report` how it went, also if it throws. All ranks call it together.
/// If its inputs hold more than `most_bytes`, it does nothing and gives false.
bool run_job(const Job& job, const Session& session, const CancelToken& cancel, JobReport& report,
             std::size_t most_bytes = SIZE_MAX, KeptCode* kept = nullptr);

/// What `most_bytes` is compared with.
std::size_t bytes_to_read(const Program& program);

}  // namespace ferry::detail
