// The files of `--report` and `--trace`.
#pragma once

#include "batch/run_files.hpp"

namespace ferry::detail {

/// Refuses one that would replace a file of the jobs or a file of another kind, or that cannot be written.
void check_side_files(const RunRequest& request, const std::vector<LoadedFile>& files);

/// Before each writing of the report, since another file may have taken its name.
void check_may_write_report(const std::string& path, Replace replace);

/// All ranks call it together.
void write_trace(const trace::Recording& recording, const RunRequest& request, const Session& session);

}  // namespace ferry::detail
