#pragma once

#include "formats/format.hpp"

namespace ferry::detail {

const Format& tiff_format();

}  // namespace ferry::detail
