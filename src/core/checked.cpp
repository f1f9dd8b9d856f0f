#include "core/checked.hpp"

#include <string_view>

#include "core/error.hpp"

namespace ferry::detail {

void fail_as_empty(const std::source_location& where) {
  const std::string_view path = where.file_name();
  fail("a value is missing at {}:{}, which is a fault in ferry", path.substr(path.rfind('/') + 1), where.line());
}

}  // namespace ferry::detail
