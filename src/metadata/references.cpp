#include "metadata/references.hpp"

namespace ferry::detail {
namespace {

/// One name of a plain list, or an entry such as `area: cell_area` or `crs: x y`.
struct ReferenceEntry {
  std::string key;
  Strings names;
};

std::vector<ReferenceEntry> entries_of(const Attribute& attribute) {
  std::string text;
  for (const char c : join(attribute.texts)) text += c == ':' ? std::string(": ") : std::string(1, c);
  std::vector<ReferenceEntry> entries;
  for (const std::string& word : split(text, " ,\t\r\n")) {
    if (word.ends_with(':')) {
      entries.push_back({word.substr(0, word.size() - 1), {}});
    } else if (entries.empty() || entries.back().key.empty()) {
      entries.push_back({"", {word}});
    } else {
      entries.back().names.push_back(word);
    }
  }
  return entries;
}

bool has_variables_for_keys(const Attribute& attribute) { return attribute.name == "grid_mapping"; }

}  // namespace

bool is_reference(std::string_view attribute) {
  static const Strings names{"coordinates",   "grid_mapping",    "bounds",
                             "climatology",   "cell_measures",   "ancillary_variables",
                             "formula_terms", "geometry",        "node_coordinates",
                             "node_count",    "part_node_count", "interior_ring",
                             "nodes",         "quantization",    "coordinate_interpolation",
                             "mesh",          "edges",           "location_index_set"};
  return std::ranges::count(names, attribute) > 0;
}

Strings names_in(const Attribute& attribute) {
  Strings names;
  for (const ReferenceEntry& entry : entries_of(attribute)) {
    if (!entry.key.empty() && has_variables_for_keys(attribute)) names.push_back(entry.key);
    names.insert(names.end(), entry.names.begin(), entry.names.end());
  }
  return names;
}

std::optional<Attribute> renamed(const Attribute& attribute, const Renaming& rename) {
  Strings kept;
  for (const ReferenceEntry& entry : entries_of(attribute)) {
    Strings words;
    bool is_whole = !entry.names.empty();
    const auto add = [&](const std::string& name) {
      const auto now = is_whole ? rename(name) : std::nullopt;
      is_whole = now.has_value();
      return now.value_or("");
    };
    if (!entry.key.empty()) words.push_back((has_variables_for_keys(attribute) ? add(entry.key) : entry.key) + ":");
    for (const std::string& name : entry.names) words.push_back(add(name));
    if (!is_whole && attribute.name == "formula_terms") return std::nullopt;
    if (is_whole && std::ranges::count(kept, join(words, " ")) == 0) kept.push_back(join(words, " "));
  }
  if (kept.empty()) return std::nullopt;
  return Attribute{attribute.name, {join(kept, " ")}};
}

void set_text(Attributes& attributes, const std::string& name, const std::string& text) {
  erase_attributes(attributes, {name});
  attributes.push_back({name, {text}});
}

void erase_attributes(Attributes& attributes, const Strings& names) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return std::ranges::count(names, attribute.name) > 0; });
}

}  // namespace ferry::detail
