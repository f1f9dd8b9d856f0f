// Files that a result depends on, such as headers, libraries and modules.
#pragma once

#include <map>
#include "system/file.hpp"

namespace ferry::detail {

/// The `version_of` each, by its path. An empty version is unknown, and equals none.
using FileVersions = std::map<std::string, std::string>;

/// A digest of a file's content, or of a large one's size and modification time. `absent` if it cannot be read.
std::string version_of(const fs::path& file);

/// Whether it belongs to the operating system, a compiler or CUDA, and so differs from machine to machine.
bool is_system_file(const fs::path& file);

/// `file` from `folder` if it is beneath that, so that the two can be moved together. Otherwise its absolute path.
fs::path path_from(const fs::path& folder, const fs::path& file);

}  // namespace ferry::detail
