#include "job/escaped_bytes.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace ferry::detail {
namespace {

// An escape's start, and that of its stand-in. U+F780 to U+F7FF are EF 9E 80 to EF 9F BF in UTF-8.
constexpr std::array<std::pair<std::string_view, std::string_view>, 2> kStandIns{
    {{"\\udc", "\\uf7"}, {"\\uDC", "\\uF7"}}};
constexpr std::array<std::string_view, 6> kSignsOfStandIns{"\\uf7",     "\\uF7",    "\\U0000f7",
                                                           "\\U0000F7", "\xEF\x9E", "\xEF\x9F"};

// Where the next digit is 8 or more.
bool swap_escapes(std::string& text, std::string_view from, std::string_view to) {
  bool is_changed = false;
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + 1)) {
    if (std::string_view("89abcdefABCDEF").find(text[at + from.size()]) == std::string_view::npos) continue;
    text.replace(at, from.size(), to);
    is_changed = true;
  }
  return is_changed;
}

}  // namespace

EscapedBytes::EscapedBytes(std::string text) : text_(std::move(text)) {
  // The user's own such characters could not be told from stand-ins.
  if (std::ranges::any_of(kSignsOfStandIns, [&](auto sign) { return text_.find(sign) != std::string::npos; })) return;
  for (const auto& [escape, stand_in] : kStandIns) is_changed_ |= swap_escapes(text_, escape, stand_in);
}

std::string EscapedBytes::restored(std::string scalar) const {
  if (!is_changed_) return scalar;
  for (const auto& [escape, stand_in] : kStandIns) swap_escapes(scalar, stand_in, escape);  // It was no escape there.
  std::string bytes;
  for (std::string_view rest = scalar; !rest.empty();) {
    const bool is_stand_in = rest.size() >= 3 && (rest.starts_with("\xEF\x9E") || rest.starts_with("\xEF\x9F"));
    bytes += is_stand_in ? static_cast<char>(rest[2] + (rest[1] == '\x9F' ? 0x40 : 0)) : rest[0];
    rest.remove_prefix(is_stand_in ? 3 : 1);
  }
  return bytes;
}

}  // namespace ferry::detail
