#pragma once

#include "core/dtype.hpp"
#include "core/text.hpp"

namespace ferry::detail::tiff {

/// What ImageJ, tifffile or ferry says of a whole file in its first page's description.
struct Description {
  Shape stack;  ///< ImageJ's: the frames, slices and channels that it has more than one of.
  Shape shape;  ///< tifffile's and ferry's: all of it.
  Strings dims;
};

/// `samples` are those of a pixel.
Description parse_description(std::string_view text, Index samples = 1);

}  // namespace ferry::detail::tiff
