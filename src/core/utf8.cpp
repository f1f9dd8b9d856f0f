#include "core/utf8.hpp"

#include <fmt/format.h>

namespace ferry::detail {
namespace {

// Of the character that `text` starts with, or 0. Unicode narrows the second byte's range to rule out overlong forms,
// surrogates and whatever is above U+10FFFF.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    const int least = i == 1 && lead == 0xE0 ? 0xA0 : i == 1 && lead == 0xF0 ? 0x90 : 0x80;
    const int most = i == 1 && lead == 0xED ? 0x9F : i == 1 && lead == 0xF4 ? 0x8F : 0xBF;
    if (const auto byte = static_cast<unsigned char>(text[i]); byte < least || byte > most) return 0;
  }
  return length;
}

}  // namespace

std::string with_stray_bytes_as(std::string_view text, const std::function<std::string(unsigned char)>& spell) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    result += length > 0 ? std::string(text.substr(0, length)) : spell(static_cast<unsigned char>(text[0]));
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

std::string printable(std::string_view text) {
  const auto in_hex = [](unsigned char byte) { return fmt::format("\\x{:02x}", byte); };
  const std::string valid = with_stray_bytes_as(text, in_hex);
  std::string result;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    if (byte == 0xC2 && static_cast<unsigned char>(valid[i + 1]) < 0xA0) {  // Terminals obey U+0080 to U+009F too.
      result += fmt::format("\\u{:04x}", static_cast<unsigned char>(valid[++i]));
    } else if (byte < ' ' || byte == 0x7F) {
      result += byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : byte == '\t' ? "\\t" : in_hex(byte);
    } else {
      result += valid[i];
    }
  }
  return result;
}

std::string utf8_of(unsigned code) {
  if (code >= 0xD800 && code <= 0xDFFF) code = 0xFFFD;
  const auto tail = [&](unsigned shift) { return static_cast<char>(0x80U | ((code >> shift) & 0x3FU)); };
  if (code < 0x80) return {static_cast<char>(code)};
  if (code < 0x800) return {static_cast<char>(0xC0U | (code >> 6U)), tail(0)};
  return {static_cast<char>(0xE0U | (code >> 12U)), tail(6), tail(0)};
}

std::string from_latin1_where_stray(std::string_view text) { return with_stray_bytes_as(text, utf8_of); }

}  // namespace ferry::detail
