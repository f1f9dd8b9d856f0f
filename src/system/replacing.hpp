#pragma once

#include "system/file.hpp"

namespace ferry::detail {

/// Whether writing JSON whose first key is `key` to `path` would destroy a file of another kind.
bool is_other_than_json_with(const fs::path& path, std::string_view key);

}  // namespace ferry::detail
