#include "system/replacing.hpp"

#include "core/text.hpp"

namespace ferry::detail {

bool is_other_than_json_with(const fs::path& path, std::string_view key) {
  // A stream of this process may lead to a log.
  const bool is_stream = path == "/dev/stdout" || path == "/dev/stderr" || path.parent_path() == "/dev/fd";
  if (std::error_code missing; is_stream || !fs::is_regular_file(path, missing)) return false;
  const std::string start = join(split(first_bytes_of(path, 64), " \t\r\n"), "");
  return !fs::is_empty(path) && !start.starts_with("{\"" + std::string(key) + "\":");
}

}  // namespace ferry::detail
