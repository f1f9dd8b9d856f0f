#pragma once

#include <string>

#include "job/job.hpp"
#include "job/params.hpp"

namespace ferry {

/// The job that `text` describes. `path` names it in errors, and `overrides` are the values of `--set`.
Job parse_job(const std::string& text, const std::string& path, const Params& overrides = {});

/// The text of a job file, refused unread if it is too large.
std::string read_job_file(const std::string& path);

/// The names of the params that a job declares.
Strings declared_params(const std::string& text, const std::string& path);

}  // namespace ferry
