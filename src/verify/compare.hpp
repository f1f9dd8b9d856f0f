#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/model.hpp"

namespace ferry::detail {

/// How two versions of an array differ, in words; nothing if they agree. Integers must be equal. Other numbers may
/// differ by rounding, which for a sum of many terms is more.
std::optional<std::string> difference(const Array& array, const std::vector<std::byte>& uncut,
                                      const std::vector<std::byte>& cut, bool is_sum);

}  // namespace ferry::detail
