#pragma once

#include "formats/zarr/metadata.hpp"
#include "io/source.hpp"
#include "system/file.hpp"

namespace ferry::detail::zarr {

/// The array in `folder`, which holds numbers.
SourcePtr array_source(const fs::path& folder, Metadata array);
/// The one there that is a list of strings.
Strings read_strings(const fs::path& folder, const Metadata& array);

}  // namespace ferry::detail::zarr
