#pragma once

#include "batch/combinations.hpp"
#include "run/report.hpp"
#include "session/session.hpp"

namespace ferry::detail {

/// One of several runs that share a batch, such as the tasks of a job array. It takes every `count`th combination.
struct BatchPart {
  Index index = 0;
  Index count = 1;
};

/// Runs the combinations: small ones side by side on single ranks, and large ones one after another on all. If any has
/// failed it throws a summary at the end. All ranks call it together, and the first gets the reports: with `in_detail`
/// every combination's, and otherwise those that did not succeed and one that did.
void run_batch(const Combinations& combinations, BatchPart part, const Session& session, const CancelToken& cancel,
               bool in_detail, std::vector<JobReport>& reports);

/// A combination whose inputs are larger is worth running on all ranks together.
inline constexpr std::size_t kLargeBytes = std::size_t{256} << 20U;

/// How many of `count` smaller ones a rank runs side by side, each with a share of its machine.
int combinations_at_once(const Machine& machine, Index count);

}  // namespace ferry::detail
