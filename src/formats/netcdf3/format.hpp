#pragma once

#include "formats/format.hpp"

namespace ferry::detail {

const Format& netcdf3_format();

}  // namespace ferry::detail
