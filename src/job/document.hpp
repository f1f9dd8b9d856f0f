// YAML as a tree of text. yaml-cpp's own nodes guess types, accept duplicate keys and do not merge.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace ferry::detail {

inline constexpr std::size_t kMaxJobBytes = std::size_t{1} << 20U;
inline constexpr std::size_t kMaxJobNodes = 200000;
inline constexpr std::size_t kMaxJobSteps = 1000;
inline constexpr int kMaxJobDepth = 64;

struct Node {
  enum class Type { kNull, kText, kList, kMap };
  Type type = Type::kNull;
  Place place;
  std::string text;
  bool is_quoted = false;
  bool is_block = false;    ///< Text after `|` or `>`, which starts on the next line.
  std::vector<Node> keys;   ///< Of a map, with merges done and `x-` keys left out.
  std::vector<Node> items;  ///< Of a list, or a map's values.

  /// The value at `key` of a map.
  [[nodiscard]] const Node* find(std::string_view key) const;

  // Each of these refuses another type of node. `what` names the node in the error.
  [[nodiscard]] const std::string& as_text(std::string_view what) const;
  /// One item may stand for a list of it.
  [[nodiscard]] std::vector<Node> as_list(std::string_view what) const;
  /// No value counts as an empty map.
  [[nodiscard]] const Node& as_map(std::string_view what) const;

  /// Refuses the first key of a map that is not `known`.
  void check_keys(std::string_view what, const Strings& known) const;
};

Node parse_document(const std::string& text, const std::string& path);

}  // namespace ferry::detail
