#pragma once

#include "formats/format.hpp"

namespace ferry::detail {

const Format& png_format();

/// The bytes of a file with a grey image of uint8 or uint16, and a blank seal. An empty `description` is left out.
std::string encode_png(const OutputDataset& image, const std::string& description, std::span<const std::byte> elements);

}  // namespace ferry::detail
