#pragma once

#include "api/queue.hpp"
#include "program/program.hpp"

namespace ferry::detail {

/// Gives the queue the steps of a job of formulas, on arrays that are on the device whole. `inputs` are by their place
/// in the job, as Queue::for_kernels gives them. It waits for the queue only where a length must be found.
std::vector<NamedArray> evaluate_job(const Job& job, const std::map<std::string, DatasetInfo>& stored,
                                     std::map<ArrayId, ferry::Array> inputs, const std::vector<ArrayId>& results,
                                     Queue& queue, const Queue::Where& where);

}  // namespace ferry::detail
