// File names, and the strings in users' files, are bytes that need not be UTF-8.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace ferry::detail {

/// `text`, with what `spell` gives for each byte that is no part of a well-formed UTF-8 character.
std::string with_stray_bytes_as(std::string_view text, const std::function<std::string(unsigned char)>& spell);

/// For one line of a terminal: stray bytes and control characters are written as `\xe9` and `\n` are in C.
std::string printable(std::string_view text);

/// Of a code point below U+10000. A surrogate gives the replacement character.
std::string utf8_of(unsigned code);
/// Well-formed text, from one that may be UTF-8 or Latin-1.
std::string from_latin1_where_stray(std::string_view text);

}  // namespace ferry::detail
