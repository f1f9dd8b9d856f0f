#include "job/params.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "system/file.hpp"

namespace ferry::detail {
namespace {

using FindParam = std::function<std::optional<std::string>(const std::string&)>;

std::string part_of(const std::string& value, const std::string& part, const Place& place) {
  const fs::path path(lower_case(value).ends_with(".zarr/") ? value.substr(0, value.size() - 1) : value);
  if (part == "stem") return path.stem();
  if (part == "name") return path.filename();
  if (part == "dir") return path.has_parent_path() ? path.parent_path() : ".";
  refuse(place, "a path has the parts 'stem', 'name' and 'dir', not '{}'", part);
}

std::string expand(const Node& node, const FindParam& find, const Strings& names, const Params& variables) {
  const std::string& text = node.text;
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    if (text[at] != '$' || text[at + 1] == '$') {
      result += text[at];
      at += text[at] == '$' ? 2 : 1;
      continue;
    }
    std::string name;
    if (text[++at] == '{') {
      const std::size_t end = text.find('}', at);
      if (end == std::string::npos) refuse(node.place, "'${{' is not closed in '{}'", text);
      name = text.substr(at + 1, end - at - 1);
      at = end + 1;
    } else {
      while (at < text.size() && is_identifier(name + text[at])) name += text[at++];
    }
    const std::size_t dot = name.find('.');
    const std::string base = name.substr(0, dot);
    if (!is_identifier(base)) refuse(node.place, "a name must follow '$' in '{}'; write '$$' for a dollar sign", text);
    auto value = find(base);
    if (!value && variables.contains(base)) value = variables.at(base);
    if (!value) {
      refuse(node.place, "'{}' is neither a param nor an environment variable{}", base, suggest(base, names));
    }
    result += dot == std::string::npos ? *value : part_of(*value, name.substr(dot + 1), node.place);
    if (result.size() > kMaxJobBytes) refuse(node.place, "this value grows beyond {}", format_bytes(kMaxJobBytes));
  }
  return result;
}

class Resolver {
 public:
  Resolver(const Node* declared, Params overrides, const Params& variables)
      : params(std::move(overrides)),
        variables_(variables),
        map_(declared == nullptr ? Node{} : declared->as_map("'params'")) {
    for (const Node& key : map_.keys) {
      if (!is_identifier(key.text))
        refuse(key.place, "'{}' cannot be a param's name: use letters, digits and _", key.text);
      names.push_back(key.text);
    }
  }

  std::string text_of(const Node& node) {
    return expand(node, [this](const std::string& name) { return find(name); }, names, variables_);
  }

  std::optional<std::string> find(const std::string& name) {
    if (const auto known = params.find(name); known != params.end()) return known->second;
    const Node* node = map_.find(name);
    if (node == nullptr || (!open_.empty() && open_.back() == name)) return std::nullopt;
    if (node->type == Node::Type::kNull) refuse(node->place, "the param '{0}' has no value; add --set {0}=VALUE", name);
    if (std::find(open_.begin(), open_.end(), name) != open_.end() || open_.size() > kMaxJobDepth) {
      refuse(node->place, "the param '{}' depends on itself, or on a chain of more than {} others", name, kMaxJobDepth);
    }
    static_cast<void>(node->as_text(fmt::format("the param '{}'", name)));
    open_.push_back(name);
    const std::string value = text_of(*node);
    open_.pop_back();
    return params[name] = value;
  }

  Params params;
  Strings names;

 private:
  const Params& variables_;
  Node map_;
  Strings open_;  // The params being expanded. Within its own value, a param's name means the environment's.
};

}  // namespace

Params variables_in(const std::string& environment) {
  Params variables;
  for (const std::string& entry : split(environment, std::string_view("\0", 1))) {
    if (const std::size_t sign = entry.find('='); sign != std::string::npos)
      variables.emplace(entry.substr(0, sign), entry.substr(sign + 1));
  }
  return variables;
}

Params resolve_params(const Node* declared, const Params& overrides, const Params& variables) {
  Resolver resolver(declared, overrides, variables);
  for (const std::string& name : resolver.names) resolver.find(name);
  return resolver.params;
}

void substitute_from(Node& node, const Node* declared, const Params& overrides, const Params& variables) {
  Resolver resolver(declared, overrides, variables);
  node.text = resolver.text_of(node);
  for (Node& item : node.items) item.text = resolver.text_of(item);
}

void substitute(Node& node, const Params& params, const Params& variables) {
  if (node.text.find('$') != std::string::npos) {
    Strings names;
    for (const auto& entry : params) names.push_back(entry.first);
    const FindParam find = [&](const std::string& name) {
      const auto known = params.find(name);
      return known == params.end() ? std::nullopt : std::optional(known->second);
    };
    node.text = expand(node, find, names, variables);
  }
  const bool is_kernel = node.find("kernel") != nullptr;
  for (std::size_t i = 0; i < node.items.size(); ++i) {
    // Source code is literal. Params reach it through `args` and `defines`.
    const bool is_code = is_kernel && node.keys[i].text == "code";
    if (!is_code) substitute(node.items[i], params, variables);
  }
}

}  // namespace ferry::detail
