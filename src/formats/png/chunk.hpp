#pragma once

#include <string>
#include <string_view>

namespace ferry::detail {

/// A chunk of a PNG file: its length, its `type` of four letters, its `data` and its CRC.
std::string png_chunk(std::string_view type, std::string_view data);

}  // namespace ferry::detail
