#pragma once

#include <string_view>

namespace ferry {

/// The release, as MAJOR.MINOR.PATCH.
inline constexpr std::string_view kVersion = "0.2.0";

}  // namespace ferry
