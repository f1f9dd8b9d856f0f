// Provenance::dependencies: the headers, libraries and modules that a job has used besides its kernels' own text, and
// where its inputs' symbolic links led, and the files of their auxiliary variables.
#pragma once

#include <optional>
#include <vector>
#include "formats/output.hpp"
#include "system/file_versions.hpp"

namespace ferry::detail {

/// A record of those among `inputs` that are reached through a symbolic link.
std::string record_of_links(const std::vector<fs::path>& inputs);
/// `record` with more files.
std::string with_files(const std::string& record, const FileVersions& files, const fs::path& job_folder);
/// `record` with the files that hold only auxiliary variables of the inputs, such as a Zarr store's other arrays.
std::string with_auxiliary_files(const std::string& record, const FileVersions& files);

/// Which has changed, if one has: `'gain.h' has changed`. `now` has only the files that are known before a run.
std::optional<std::string> changed_dependency(const Provenance& then, const Provenance& now,
                                              const fs::path& job_folder);

}  // namespace ferry::detail
