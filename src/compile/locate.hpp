#pragma once

#include "compile/request.hpp"
#include "job/job.hpp"

namespace ferry {

/// Finds and reads a step's code: beside the job file, then along FERRY_KERNEL_PATH, then among the stock kernels.
Request request_for(const KernelSpec& step, const fs::path& job_path);

}  // namespace ferry
