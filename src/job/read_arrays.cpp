#include "job/fields.hpp"

namespace ferry {
namespace {

DType read_dtype(const Node& node) {
  const std::string& name = node.as_text("'dtype'");
  if (const auto type = find_dtype(name)) return *type;
  const std::string hint = name == "double" ? "; write float64" : name == "float" ? "; write float32 or float64" : "";
  refuse(node.place, "unknown dtype '{}'{}", name, hint.empty() ? "; the dtypes are " + join(dtype_names()) : hint);
}

void flatten(const Node& node, std::size_t depth, const Job& job, Values& values) {
  const bool is_list = node.type == Node::Type::kList;
  if (is_list != (depth < values.shape.size()) || (is_list && std::ssize(node.items) != values.shape[depth])) {
    refuse(node.place, "the rows of 'values' must all have one length");
  }
  if (is_list) {
    for (const Node& item : node.items) flatten(item, depth + 1, job, values);
    return;
  }
  const std::string& text = node.as_text("each item of 'values'");
  const auto param = job.params.find(text);
  const auto number = parse_number(param == job.params.end() ? text : param->second);
  if (!number) refuse(node.place, "'{}' in 'values' is not a number", text);
  values.numbers.push_back({*number, node.place});
}

Values read_values(const Node& node, const Job& job) {
  Values values;
  for (const Node* first = &node; first != nullptr && first->type == Node::Type::kList;
       first = first->items.empty() ? nullptr : first->items.data()) {
    values.shape.push_back(std::ssize(first->items));
  }
  flatten(node, 0, job, values);
  return values;
}

ArraySpec read_array(Name name, Role role, const Node& node, const Job& job) {
  ArraySpec array;
  array.name = std::move(name);
  array.role = role;
  const char* noun = role == Role::kInput ? "input" : role == Role::kOutput ? "output" : "scratch array";
  const std::string what = fmt::format("the {} '{}'", noun, array.name.value);
  if (role == Role::kInput) {
    node.check_keys(what, {"file", "dataset", "dims", "dtype", "values"},
                    {"slice", "field", "unpack", "concat", "stack"});
  } else if (role == Role::kOutput) {
    node.check_keys(what, {"file", "dataset", "dims", "dtype", "like", "init"}, {"compression", "chunks", "attrs"});
  } else {
    node.check_keys(what, {"dims", "dtype", "like", "init"});
  }

  if (const Node* dims = node.find("dims")) array.dims = {read_names(*dims, "'dims'"), dims->place};
  if (const Node* type = node.find("dtype")) array.type = read_dtype(*type);
  if (const Node* like = node.find("like")) array.like = read_name(*like, "'like'");
  if (const Node* init = node.find("init")) array.init = read_expr(*init, "'init'");
  const Node* file = node.find("file");
  const Node* dataset = node.find("dataset");
  if (const Node* values = node.find("values")) {
    if (file != nullptr || dataset != nullptr) refuse(values->place, "{} has 'values', so it takes no file", what);
    array.values = read_values(*values, job);
  } else if (role != Role::kScratch) {
    if (file == nullptr) refuse(array.name.place, "{} needs a 'file'", what);
    array.file = read_text(*file, "'file'");
    array.dataset = dataset == nullptr ? array.name : read_text(*dataset, "'dataset'");
    Strings parts = split(array.dataset.value, "/");
    std::erase(parts, ".");
    if (parts.empty()) refuse(array.dataset.place, "'{}' is a group, not a dataset", array.dataset.value);
    array.dataset.value = "/" + join(parts, "/");
  }
  return array;
}

}  // namespace

void read_arrays(const Node& root, Job& job) {
  for (const auto& [key, role] :
       {std::pair{"inputs", Role::kInput}, {"outputs", Role::kOutput}, {"scratch", Role::kScratch}}) {
    for (auto& [name, node] : read_entries(root, key, [](const Node& value, std::string_view) { return &value; })) {
      job.arrays.push_back(read_array(std::move(name), role, *node, job));
    }
  }
}

}  // namespace ferry
