#include "job/document.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "job/escaped_bytes.hpp"

namespace ferry::detail {
namespace {

constexpr std::string_view kQuoteHint = "inside [] or {}, YAML needs quotes around anything with a comma or a brace";

class Builder {
 public:
  Builder(const EscapedBytes& source, const std::string& path) : source_(source), text_(source.text()), path_(path) {
    if (text_.starts_with("\xEF\xBB\xBF")) text_.remove_prefix(3);  // yaml-cpp's positions start after it.
  }

  [[nodiscard]] Place place(const YAML::Mark& mark) const { return {path_, mark.line + 1, mark.column + 1}; }

  [[nodiscard]] std::string_view line_at(const YAML::Mark& mark) const {
    const std::size_t at = std::min(static_cast<std::size_t>(std::max(mark.pos, 0)), text_.size());
    const std::size_t start = at == 0 ? 0 : text_.rfind('\n', at - 1) + 1;
    return text_.substr(start, text_.find('\n', start) - start);
  }

  // `near` places a null, whose own mark is that of whatever follows it.
  Node build(const YAML::Node& yaml, const Place& near, int depth) {
    Node node;
    node.place = yaml.IsNull() ? near : place(yaml.Mark());
    if (depth > kMaxJobDepth) refuse(node.place, "the job is nested more than {} deep", kMaxJobDepth);
    if (++nodes_ > kMaxJobNodes) refuse(node.place, "the job has more than {} values, aliases included", kMaxJobNodes);
    if (yaml.IsScalar()) {
      node.type = Node::Type::kText;
      node.text = source_.restored(yaml.Scalar());
      node.is_quoted = yaml.Tag() == "!";
      bytes_ += node.text.size();
      if (bytes_ > 16 * kMaxJobBytes) refuse(node.place, "the job's aliases expand to more than 16 MiB");
      const auto at = static_cast<std::size_t>(yaml.Mark().pos);
      node.is_block = at < text_.size() && (text_[at] == '|' || text_[at] == '>');
    } else if (yaml.IsSequence()) {
      node.type = Node::Type::kList;
      for (const YAML::Node& item : yaml) node.items.push_back(build(item, node.place, depth + 1));
    } else if (yaml.IsMap()) {
      node.type = Node::Type::kMap;
      build_map(node, yaml, depth);
    }
    return node;
  }

 private:
  void build_map(Node& map, const YAML::Node& yaml, int depth) {
    std::set<std::string> seen;
    std::vector<Node> merged;
    for (const auto& entry : yaml) {
      Node key = build(entry.first, map.place, depth + 1);
      if (key.type != Node::Type::kText) refuse(key.place, "a key must be a name; {}", kQuoteHint);
      if (key.text.starts_with("x-")) continue;
      Node value = build(entry.second, key.place, depth + 1);
      if (key.text == "<<") {
        for (const Node& other : value.as_list("'<<'")) merged.push_back(other.as_map("what '<<' merges"));
        continue;
      }
      if (!seen.insert(key.text).second) refuse(key.place, "the key '{}' appears twice", key.text);
      map.keys.push_back(std::move(key));
      map.items.push_back(std::move(value));
    }
    for (const Node& other : merged) {
      for (std::size_t i = 0; i < other.keys.size(); ++i) {
        if (!seen.insert(other.keys[i].text).second) continue;
        map.keys.push_back(other.keys[i]);
        map.items.push_back(other.items[i]);
      }
    }
  }

  const EscapedBytes& source_;
  std::string_view text_;
  const std::string& path_;
  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

// Finds the documents that have contents. YAML::LoadAll would do, but never returns if a stray comma starts one.
struct DocumentCounter final : YAML::EventHandler {
  std::vector<YAML::Mark> filled;
  bool is_empty = true;

  void note(const YAML::Mark& mark) {
    if (std::exchange(is_empty, false)) filled.push_back(mark);
  }
  void OnDocumentStart(const YAML::Mark& /*mark*/) override { is_empty = true; }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t, const std::string&) override { note(mark); }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    note(mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    note(mark);
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnSequenceEnd() override {}
  void OnMapEnd() override {}
};

bool contains(const Strings& words, const std::string& word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

}  // namespace

const Node* Node::find(std::string_view key) const {
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].text == key) return &items[i];
  }
  return nullptr;
}

const std::string& Node::as_text(std::string_view what) const {
  if (type == Type::kNull) refuse(place, "{} has no value", what);
  if (type != Type::kText) refuse(place, "{} must be one value, not a {}", what, type == Type::kList ? "list" : "map");
  return text;
}

std::vector<Node> Node::as_list(std::string_view what) const {
  if (type == Type::kNull) refuse(place, "{} has no value; write [] for an empty list", what);
  return type == Type::kList ? items : std::vector<Node>{*this};
}

const Node& Node::as_map(std::string_view what) const {
  if (type != Type::kMap && type != Type::kNull) refuse(place, "{} must be a map, such as {{key: value}}", what);
  return *this;
}

void Node::check_keys(std::string_view what, const Strings& known) const {
  for (std::size_t i = 0; i < as_map(what).keys.size(); ++i) {
    const Node& key = keys[i];
    if (contains(known, key.text)) continue;
    std::string hint = suggest(key.text, known);
    if (hint.empty() && items[i].type == Type::kNull) hint = fmt::format("; {}", kQuoteHint);
    if (hint.empty()) hint = "; the keys are " + join(known);
    refuse(key.place, "unknown key '{}' in {}{}", key.text, what, hint);
  }
}

Node parse_document(const std::string& text, const std::string& path) {
  if (text.size() > kMaxJobBytes) refuse({path}, "a job file may have at most {}", format_bytes(kMaxJobBytes));
  const EscapedBytes source(text);
  Builder builder(source, path);
  try {
    std::istringstream stream(source.text());
    YAML::Parser parser(stream);
    DocumentCounter counter;
    for (int i = 0; i < 8 && parser.HandleNextDocument(counter);) ++i;
    if (counter.filled.size() > 1) refuse(builder.place(counter.filled[1]), "a job file holds one YAML document");
    const YAML::Node document = YAML::Load(source.text());
    if (document.IsNull()) refuse({path}, "the job file is empty, or does not start with a key");
    return builder.build(document, {path}, 0);
  } catch (const YAML::Exception& error) {
    std::string hint;
    if (error.msg.find("flow") != std::string::npos) {
      hint = fmt::format("; close the bracket, and note that {}", kQuoteHint);
    } else if (builder.line_at(error.mark).starts_with('\t')) {
      hint = "; indent with spaces, not tabs";
    }
    refuse(builder.place(error.mark), "this is not valid YAML: {}{}", error.msg, hint);
  }
}

}  // namespace ferry::detail
