#include "job/load.hpp"

#include <nlohmann/json.hpp>

#include "core/file.hpp"
#include "job/fields.hpp"

namespace ferry {
namespace {

nlohmann::json to_json(const Node& node) {
  if (node.type == Node::Type::kNull) return nullptr;
  if (node.type == Node::Type::kText) return node.text;
  nlohmann::json json = node.type == Node::Type::kList ? nlohmann::json::array() : nlohmann::json::object();
  for (std::size_t i = 0; i < node.items.size(); ++i) {
    (node.type == Node::Type::kList ? json[i] : json[node.keys[i].text]) = to_json(node.items[i]);
  }
  return json;
}

void check_version(const Node& root) {
  const Node* node = root.find("version");
  if (node == nullptr) return;
  const auto number = parse_number(node->as_text("'version'"));
  if (!number || to_double(*number) < 1) refuse(node->place, "'version' must be 1, not '{}'", node->text);
  if (to_double(*number) > 1) {
    refuse(node->place, "this job has version {}, and this ferry reads version 1; upgrade ferry", node->text);
  }
}

}  // namespace

std::string read_job_file(const std::string& path) {
  std::error_code unknown;
  if (const auto size = fs::file_size(path, unknown); !unknown && size > kMaxJobBytes) {
    refuse({path}, "a job file may have at most {}, and this has {}", format_bytes(kMaxJobBytes), format_bytes(size));
  }
  std::string text = blame({}, [&] { return read_file(path); });
  if (text.starts_with("\x89HDF")) refuse({path}, "this is an HDF5 file; ferry takes a YAML job that names it");
  return text;
}

Strings declared_params(const std::string& text, const std::string& path) {
  const Node root = parse_document(text, path);
  Strings names;
  if (const Node* params = root.find("params")) {
    for (const Node& key : params->keys) names.push_back(key.text);
  }
  return names;
}

Job parse_job(const std::string& text, const std::string& path, const Params& overrides) {
  Node root = parse_document(text, path);
  check_version(root.as_map("a job"));  // First: a later version's keys are not misspellings.
  root.check_keys("the job", {"version", "name", "params", "sizes", "inputs", "outputs", "scratch", "steps", "tile"},
                  {"foreach", "resources"});
  Job job;
  job.path = path;
  job.params = resolve_params(root.find("params"), overrides, path);
  for (std::size_t i = 0; i < root.keys.size(); ++i) {
    if (root.keys[i].text != "params") substitute(root.items[i], job.params);
  }

  const Node* name = root.find("name");
  job.name = name == nullptr ? fs::path(path).stem().string() : read_text(*name, "'name'").value;
  job.sizes = read_entries(root, "sizes", read_expr);
  job.tile = read_entries(root, "tile", read_expr);
  read_arrays(root, job);
  if (const Node* steps = root.find("steps")) job.steps = read_steps(*steps, job);

  nlohmann::json resolved = to_json(root);
  resolved["params"] = job.params;
  job.resolved = resolved.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return job;
}

}  // namespace ferry
