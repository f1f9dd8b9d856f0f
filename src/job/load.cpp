#include "job/load.hpp"

#include "core/json.hpp"
#include "job/fields.hpp"
#include "system/file.hpp"

namespace ferry::detail {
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

Resources read_resources(const Node& node) {
  const Strings counts{"nodes", "gpus_per_node", "cpus_per_gpu", "ranks_per_node"};
  Strings known{"memory", "time", "partition", "account", "qos", "constraint", "modules", "sbatch"};
  known.insert(known.begin(), counts.begin(), counts.end());
  node.check_keys("'resources'", known);
  Resources resources;
  for (std::size_t i = 0; i < node.keys.size(); ++i) {
    const std::string& key = node.keys[i].text;
    const std::string what = fmt::format("'{}'", key);
    const bool is_list = key == "modules" || key == "sbatch";
    for (const Node& item : is_list ? node.items[i].as_list(what) : std::vector{node.items[i]}) {
      Name value = read_text(item, what);
      if (value.value.find_first_of("\r\n") != std::string::npos) refuse(value.place, "{} must be one line", what);
      if (key == "sbatch" && !value.value.starts_with('-'))
        refuse(value.place, "an item of 'sbatch' is one option, such as --exclusive");
      if (std::count(counts.begin(), counts.end(), key) > 0) {
        const auto number = parse_number(value.value);
        const auto count = number ? to_integer(*number) : std::nullopt;
        if (!count || *count < 1) refuse(value.place, "{} must be a whole number from 1, not '{}'", what, value.value);
        value.value = to_string(*count);
      }
      if (is_list) (key == "modules" ? resources.modules : resources.sbatch).push_back(value);
      if (!is_list) resources.values[key] = value;
    }
  }
  return resources;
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

JobFile::JobFile(const std::string& text, std::string path, const std::string& environment,
                 std::optional<HostArrays> memory)
    : path_(std::move(path)),
      root_(std::make_shared<const Node>(parse_document(text, path_))),
      variables_(variables_in(environment)),
      memory_(std::move(memory)) {
  check_version(root_->as_map("a job"));  // First: a later version's keys are not misspellings.
  root_->check_keys("the job", {"version", "name", "params", "foreach", "sizes", "inputs", "outputs", "scratch",
                                "steps", "tile", "resources"});
}

JobFile::JobFile(std::shared_ptr<const BuiltJob> built, std::string path, std::optional<HostArrays> memory)
    : path_(std::move(path)), root_(built, &built->document), memory_(std::move(memory)), built_(std::move(built)) {}

Strings JobFile::declared_params() const {
  Strings names;
  for (const char* section : {"params", "foreach"}) {
    if (const Node* params = root_->find(section)) {
      for (const Node& key : params->keys) names.push_back(key.text);
    }
  }
  return names;
}

Entries<std::vector<Name>> JobFile::foreach (const Params& overrides) const {
  const Node* declared = root_->find("params");
  auto entries = read_entries(*root_, "foreach", [&](Node node, std::string_view what) {
    substitute_from(node, declared, overrides, variables_);
    std::vector<Name> values;
    for (const Node& item : node.as_list(what)) values.push_back(read_text(item, what));
    if (values.empty()) refuse(node.place, "{} has no values", what);
    return values;
  });
  for (auto& [name, values] : entries) {
    if (declared != nullptr && declared->find(name.value) != nullptr)
      refuse(name.place, "'{}' is in both 'params' and 'foreach'", name.value);
    if (const auto given = overrides.find(name.value); given != overrides.end()) values = {{given->second, name.place}};
  }
  return entries;
}

Job JobFile::job(const Params& overrides) const {
  const Strings names = declared_params();
  for (const auto& [name, value] : overrides) {
    if (std::count(names.begin(), names.end(), name) == 0)
      refuse({path_}, "--set {}: the job has no such param{}", name, suggest(name, names));
  }
  Job job;
  job.path = path_;
  job.params = resolve_params(root_->find("params"), overrides, variables_);
  Node root = *root_;
  for (std::size_t i = 0; i < root.keys.size(); ++i) {
    if (root.keys[i].text != "params" && root.keys[i].text != "foreach")
      substitute(root.items[i], job.params, variables_);
  }

  const Node* name = root.find("name");
  job.name = name == nullptr ? fs::path(path_).stem().string() : read_text(*name, "'name'").value;
  job.sizes = read_entries(root, "sizes", read_expr);
  job.tile = read_entries(root, "tile", read_expr);
  read_arrays(root, memory_, job);
  for (const ArraySpec& array : job.arrays) {
    if (array.is_output_in_memory() && root.find("foreach") != nullptr)
      refuse(array.name.place, "the output '{}' needs a 'file', since the job has 'foreach'", array.name.value);
  }
  if (const Node* steps = root.find("steps")) job.steps = read_steps(*steps, job);

  if (const Node* resources = root.find("resources")) job.resources = read_resources(*resources);

  nlohmann::json resolved = to_json(root);
  if (built_) {
    job.steps.assign(built_->steps.begin(), built_->steps.end());
    job.step_count = built_->record.size();
    job.name = "lazy arrays";
    show_names_as(job, built_->shown);
    for (const ComputeSpec& step : built_->steps) job.note_into_dims(step.value);
    for (const std::string& text : built_->record) resolved["steps"].emplace_back()["compute"] = text;
  }
  resolved["params"] = job.params;
  resolved.erase("resources");
  resolved.erase("foreach");  // A combination's result does not depend on the others.
  job.resolved = dump_json(resolved);
  return job;
}

}  // namespace ferry::detail
