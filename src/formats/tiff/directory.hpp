#pragma once

#include <map>
#include "formats/tiff/handle.hpp"

namespace ferry::detail::tiff {

/// How many values each tag of the current page has, also one that libtiff does not know. Throws if the directory is
/// cut short, which libtiff takes for the end of the pages.
std::map<ttag_t, std::size_t> tag_counts(const Handle& tiff, const File& file);

}  // namespace ferry::detail::tiff
