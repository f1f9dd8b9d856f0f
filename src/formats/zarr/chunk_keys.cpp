#include "formats/zarr/chunk_keys.hpp"

#include <map>
#include "core/error.hpp"

namespace ferry::detail::zarr {
namespace {

using KeyStyle = std::pair<std::string, char>;  // The prefix and the separator.

// Nothing if the entry is neither a chunk nor a folder of some.
std::optional<KeyStyle> key_style_of(const fs::directory_entry& entry, const Metadata& array) {
  const std::string name = entry.path().filename();
  const auto is_filled_folder = [&] { return entry.is_directory() && !fs::is_empty(entry); };
  if (name == "c") return is_filled_folder() ? std::optional(KeyStyle{"c", '/'}) : std::nullopt;
  const std::string prefix = name.starts_with("c.") ? "c" : "";
  if (name.find_first_not_of("0123456789.", prefix.size()) != std::string::npos) return std::nullopt;
  const std::size_t numbers = split(name, "c.").size();
  if (numbers == array.shape.size()) return KeyStyle{prefix, numbers == 1 && prefix.empty() ? array.separator : '.'};
  return numbers == 1 && is_filled_folder() ? std::optional(KeyStyle{"", '/'}) : std::nullopt;
}

}  // namespace

bool adopt_chunk_keys(const fs::path& folder, Metadata& array) {
  if (array.shape.empty()) return false;
  const KeyStyle said{array.key_prefix, array.separator};
  std::map<KeyStyle, std::string> examples;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const auto style = key_style_of(entry, array);
    if (style == said && array.has_stated_separator) return false;
    if (style) examples.try_emplace(*style, entry.path().filename());
  }
  if (examples.size() > 1) {
    fail("its chunks are both nested and flat, as in '{}' and '{}', and its metadata gives the separator of neither",
         examples.begin()->second, examples.rbegin()->second);
  }
  if (examples.empty() || examples.contains(said)) return false;
  std::tie(array.key_prefix, array.separator) = examples.begin()->first;
  return true;
}

}  // namespace ferry::detail::zarr
