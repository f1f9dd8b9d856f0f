#include "formats/tiff/directory.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include "core/error.hpp"

namespace ferry::detail::tiff {

std::map<ttag_t, std::size_t> tag_counts(const Handle& tiff, const File& file) {
  const std::size_t file_bytes = file.size();
  const auto number = [&](std::size_t at, std::size_t bytes) {
    if (at + bytes > file_bytes) fail("it is cut short: it ends within a page's directory");
    std::array<unsigned char, 8> digits{};
    file.read(digits.data(), bytes, at);
    if (TIFFIsBigEndian(tiff) != 0) std::reverse(digits.begin(), digits.begin() + bytes);
    return std::bit_cast<std::size_t>(digits);
  };
  const std::size_t word = TIFFIsBigTIFF(tiff) != 0 ? 8 : 4;
  const std::size_t head = word == 8 ? 8 : 2;
  std::size_t at = TIFFCurrentDirOffset(tiff) + head;
  std::map<ttag_t, std::size_t> counts;
  for (std::size_t left = number(at - head, head); left > 0; --left, at += 4 + (2 * word))
    counts[number(at, 2)] = number(at + 4, word);
  number(at, word);
  return counts;
}

}  // namespace ferry::detail::tiff
