#pragma once

#include "formats/format.hpp"

namespace ferry::detail {

const Format& zarr_format();

}  // namespace ferry::detail
