// JSON whose strings are any bytes, as file names are. A byte that is not UTF-8 is written as one of the lone
// surrogates \udc80 to \udcff, so Python's `json` gives the name as `os.listdir` does. nlohmann's library neither
// writes nor reads those. So on their way through it, such a byte is a null character and two hexadecimal digits, and
// so is a null character itself.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace ferry::detail {
namespace json_bytes {

// Between a string's bytes and what the library holds.
std::string hide(std::string_view bytes);
std::string reveal(std::string_view hidden);
// Between the library's JSON text and ferry's.
std::string with_surrogates(std::string_view text);
std::string without_surrogates(std::string_view text);

template <class Json>
Json with_strings(const Json& value, std::string (*change)(std::string_view)) {
  if (value.is_string()) return change(value.template get_ref<const std::string&>());
  if (!value.is_structured()) return value;
  Json changed(value.type());
  for (const auto& item : value.items()) {
    if (value.is_array()) changed.push_back(with_strings(item.value(), change));
    if (value.is_object()) changed[change(item.key())] = with_strings(item.value(), change);
  }
  return changed;
}

}  // namespace json_bytes

/// As `value.dump`, which it equals if all strings are UTF-8.
template <class Json>
std::string dump_json(const Json& value, int indent = -1, bool is_ascii = false) {
  try {
    return value.dump(indent, ' ', is_ascii);
  } catch (const nlohmann::json::type_error&) {
    return json_bytes::with_surrogates(json_bytes::with_strings(value, json_bytes::hide).dump(indent, ' ', is_ascii));
  }
}

/// The reverse. The value is discarded if the text is no JSON.
inline nlohmann::json parse_json(std::string_view text) {
  nlohmann::json value = nlohmann::json::parse(text, nullptr, false);
  if (!value.is_discarded()) return value;
  // The text may come from any file, and copying a value takes a frame of the stack for each level.
  constexpr int kDeepest = 1000;
  const auto is_kept = [](int depth, nlohmann::json::parse_event_t, nlohmann::json&) { return depth < kDeepest; };
  return json_bytes::with_strings(nlohmann::json::parse(json_bytes::without_surrogates(text), is_kept, false),
                                  json_bytes::reveal);
}

}  // namespace ferry::detail
