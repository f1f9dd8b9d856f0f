#include "formats/png/chunk.hpp"

#include <libdeflate.h>

namespace ferry::detail {

std::string png_chunk(std::string_view type, std::string_view data) {
  const auto big_endian = [](std::size_t value) {
    return std::string{static_cast<char>(value >> 24U), static_cast<char>(value >> 16U), static_cast<char>(value >> 8U),
                       static_cast<char>(value)};
  };
  const std::string body = std::string(type).append(data);
  return big_endian(data.size()) + body + big_endian(libdeflate_crc32(0, body.data(), body.size()));
}

}  // namespace ferry::detail
