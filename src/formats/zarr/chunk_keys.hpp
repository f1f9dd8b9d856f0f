#pragma once

#include "formats/zarr/metadata.hpp"
#include "system/file.hpp"

namespace ferry::detail::zarr {

/// Early writers nested chunks in folders without saying so, and a reader that believes the metadata finds only the
/// fill value. If the chunks in `folder` are all named in another way than `array` says, this takes that way and gives
/// true. It throws if it cannot tell which chunks count.
bool adopt_chunk_keys(const fs::path& folder, Metadata& array);

}  // namespace ferry::detail::zarr
