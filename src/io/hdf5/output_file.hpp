#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/output.hpp"

namespace ferry::detail {

/// Of a finished output; nothing for any other file.
std::optional<Provenance> read_provenance(const fs::path& path);
/// For a complete file.
void rewrite_provenance(const fs::path& path, const Provenance& provenance);

/// Writes the structure of a new file, and gives the offset of each contiguous dataset's data.
std::vector<std::size_t> create_output(const fs::path& path, const OutputLayout& layout);

}  // namespace ferry::detail
