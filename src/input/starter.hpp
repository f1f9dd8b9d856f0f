#pragma once

#include <string>

namespace ferry::detail {

/// The text of a job that names a file's numeric datasets, and runs as it stands.
std::string starter_job(const std::string& file);

}  // namespace ferry::detail
