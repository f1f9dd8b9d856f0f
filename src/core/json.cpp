#include "core/json.hpp"

#include <fmt/format.h>

#include <charconv>

#include "core/utf8.hpp"

namespace ferry::detail::json_bytes {
namespace {

constexpr std::string_view kNull = "\\u0000";

// Of the escape \uXXXX that `text` starts with, or 0.
unsigned code_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  return std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr == text.data() + 6 ? unit : 0;
}

// A backslash takes the next character with it, which may be another backslash.
void move_character(std::string_view& from, std::string& to) {
  const std::string_view taken = from.substr(0, from[0] == '\\' ? 2 : 1);
  to += taken;
  from.remove_prefix(taken.size());
}

}  // namespace

std::string hide(std::string_view bytes) {
  const auto hidden = [](unsigned char byte) { return fmt::format("{}{:02x}", '\0', byte); };
  std::string without_nulls;
  for (const char c : bytes) without_nulls += c == '\0' ? hidden(0) : std::string{c};
  return with_stray_bytes_as(without_nulls, hidden);
}

std::string reveal(std::string_view hidden) {
  std::string bytes;
  for (std::size_t i = 0; i < hidden.size(); i += hidden[i] == '\0' ? 3 : 1)
    bytes +=
        hidden[i] == '\0' ? static_cast<char>(std::stoi(std::string(hidden.substr(i + 1, 2)), nullptr, 16)) : hidden[i];
  return bytes;
}

std::string with_surrogates(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (!text.starts_with(kNull)) {
      move_character(text, result);
      continue;
    }
    const std::string_view digits = text.substr(kNull.size(), 2);
    result += digits == "00" ? std::string(kNull) : fmt::format("\\udc{}", digits);
    text.remove_prefix(kNull.size() + 2);
  }
  return result;
}

std::string without_surrogates(std::string_view text) {
  std::string result;
  for (bool is_in_pair = false; !text.empty();) {
    const unsigned unit = code_unit(text);
    if (text.starts_with(kNull) || (unit >= 0xDC80 && unit <= 0xDCFF && !is_in_pair)) {
      result += fmt::format("{}{:02x}", kNull, unit & 0xFFU);
      text.remove_prefix(kNull.size());
    } else if (unit != 0) {
      result += text.substr(0, kNull.size());
      text.remove_prefix(kNull.size());
    } else {
      move_character(text, result);
    }
    is_in_pair = unit >= 0xD800 && unit < 0xDC00;
  }
  return result;
}

}  // namespace ferry::detail::json_bytes
