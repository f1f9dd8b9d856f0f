#include <cmath>
#include "core/promotion.hpp"
#include "job/fields.hpp"

namespace ferry::detail {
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

Compression read_compression(const Node& node) {
  using enum Compression::Codec;
  const std::string text = lower_case(node.as_text("'compression'"));
  if (text == "none") return {};
  for (const auto& [name, codec, usual, highest] :
       {std::tuple{"gzip", kGzip, 4, 9}, {"zstd", kZstd, 3, 22}, {"lz4", kLz4, 0, 12}}) {
    if (text == name) return {codec, usual};
    if (!text.starts_with(name + std::string("-"))) continue;
    for (int level = 1; level <= highest; ++level) {
      if (text == fmt::format("{}-{}", name, level)) return {codec, level};
    }
    refuse(node.place, "the levels of {} are 1 to {}", name, highest);
  }
  refuse(node.place, "'compression' is none, gzip, zstd or lz4, with or without a level as in gzip-6; not '{}'",
         node.text);
}

void read_typed_numbers(const Node& node, const std::string& what, Attribute& attribute) {
  node.check_keys(what, {"dtype", "values"});
  const Node* type = node.find("dtype");
  const Node* values = node.find("values");
  if (type == nullptr || values == nullptr) refuse(node.place, "as a map, {} needs 'dtype' and 'values'", what);
  attribute.type = read_dtype(*type);
  if (!is_integer(attribute.type) && attribute.type != DType::kFloat32 && attribute.type != DType::kFloat64)
    refuse(type->place, "the 'dtype' of {} is an integer type, float32 or float64", what);
  attribute.is_list = values->type == Node::Type::kList;
  for (const Node& item : values->as_list(what)) {
    const auto number = parse_number(item.as_text(what));
    const auto element = number ? to_element(*number, attribute.type) : std::nullopt;
    if (!element) refuse(item.place, "'{}' in {} is no {}", item.text, what, name_of(attribute.type));
    attribute.numbers.push_back(to_number(*element, attribute.type));
  }
}

// A value is a number if it reads as one and has no quotes.
Attribute read_attribute(const Node& key, const Node& node) {
  Attribute attribute{.name = read_text(key, "an attribute's name").value,
                      .type = DType::kInt64,
                      .is_list = node.type == Node::Type::kList};
  for (const std::string_view reserved : {"CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"}) {
    if (attribute.name == reserved) refuse(key.place, "HDF5 keeps the attribute '{}' for dimension scales", reserved);
  }
  const std::string what = fmt::format("the attribute '{}'", attribute.name);
  if (node.type == Node::Type::kMap) {
    read_typed_numbers(node, what, attribute);
    return attribute;
  }
  for (const Node& item : node.as_list(what)) {
    attribute.texts.push_back(item.as_text(what));
    const bool marks_missing = attribute.name == "_FillValue" || attribute.name == "missing_value";
    const auto number = marks_missing && lower_case(item.text) == "nan" ? std::optional<Number>(double{NAN})
                        : item.is_quoted || std::isalpha(static_cast<unsigned char>(item.text[0])) != 0
                            ? std::nullopt
                            : parse_number(item.text);
    if (!number) continue;
    attribute.numbers.push_back(*number);
    if (std::holds_alternative<double>(*number) || !to_element(*number, DType::kInt64))
      attribute.type = DType::kFloat64;
  }
  attribute.numbers.size() == attribute.texts.size() ? attribute.texts.clear() : attribute.numbers.clear();
  return attribute;
}

Attributes read_attributes(const Node& node, std::string_view key) {
  Attributes attributes;
  const Node* map = node.find(key);
  for (std::size_t i = 0; map != nullptr && i < map->as_map(fmt::format("'{}'", key)).keys.size(); ++i)
    attributes.push_back(read_attribute(map->keys[i], map->items[i]));
  return attributes;
}

void read_output_attributes(const Node& node, ArraySpec& array) {
  if (const Node* pack = node.find("pack")) array.pack = {read_truth(*pack, "'pack'"), pack->place};
  array.attributes = read_attributes(node, "attrs");
  array.has_no_mark = std::erase_if(array.attributes, [](const Attribute& attribute) {
                        return attribute.name == "_FillValue" && lower_case(join(attribute.texts)) == "none";
                      }) > 0;
}

// A list stands for the labels of the dim that has its name.
Entries<Labels> read_labels(const Node& node) {
  Entries<Labels> all;
  const Node* map = node.find("labels");
  for (std::size_t i = 0; map != nullptr && i < map->as_map("'labels'").keys.size(); ++i) {
    const Name name = read_text(map->keys[i], "a key of 'labels'");
    if (name.value.find('/') != std::string::npos || name.value.find_first_not_of('.') == std::string::npos)
      refuse(name.place, "a key of 'labels' must be a variable's name, without a group, not '{}'", name.value);
    const Node* given = &map->items[i];
    const std::string what = fmt::format("'{}' in 'labels'", name.value);
    Labels labels{{name}};
    const Node* values = given;
    if (given->type == Node::Type::kMap) {
      given->check_keys(what, {"dims", "values", "attrs"});
      if (const Node* dims = given->find("dims")) labels.dims = read_names(*dims, "'dims'");
      labels.attributes = read_attributes(*given, "attrs");
      values = given->find("values");
      if (values == nullptr) refuse(given->place, "{} needs 'values'", what);
    }
    for (const Node& item : values->as_list(what)) labels.values.push_back(item.as_text(what));
    all.emplace_back(name, std::move(labels));
  }
  return all;
}

std::vector<Name> read_selection(const Node& node, std::string_view what) {
  if (node.type == Node::Type::kList && node.items.size() != 2)
    refuse(node.place, "in 'sel', a list is exactly two ends, as in [30, 60]; one value has no brackets");
  std::vector<Name> values;
  for (const Node& item : node.as_list(what)) values.push_back(read_text(item, what));
  return values;
}

void read_storage(const Node& node, ArraySpec& array) {
  array.slice = read_entries(node, "slice", read_text);
  array.sel = read_entries(node, "sel", read_selection);
  if (const Node* from = node.find("attrs_from")) array.attributes_from = read_name(*from, "'attrs_from'");
  if (const Node* field = node.find("field")) array.field = read_text(*field, "'field'").value;
  if (const Node* concat = node.find("concat")) array.concat = read_name(*concat, "'concat'");
  if (const Node* stack = node.find("stack")) array.stack = read_name(*stack, "'stack'");
  if (array.concat && array.stack) refuse(array.stack->place, "give 'concat' or 'stack', not both");
  if (const Node* unpack = node.find("unpack")) array.unpack = read_truth(*unpack, "'unpack'");
  if (const Node* units = node.find("units")) array.units = read_text(*units, "'units'");

  if (const Node* compression = node.find("compression")) array.compression = read_compression(*compression);
  if (const Node* chunks = node.find("chunks")) array.chunks = {read_exprs(*chunks, "'chunks'"), chunks->place};
  if (const Node* dims = node.find("unlimited")) array.unlimited = {read_names(*dims, "'unlimited'"), dims->place};
  array.global_attributes = read_attributes(node, "global_attrs");
  array.labels = read_labels(node);
}

// It stands for the files as they would be joined and decoded.
void take_from_memory(const Node& node, const HostArray& given, ArraySpec& array) {
  array.given = given;
  array.slice = read_entries(node, "slice", read_text);
  array.sel = read_entries(node, "sel", read_selection);
  const Node* stack = node.find("stack");
  if (stack != nullptr && array.dims && array.dims->value.size() + 1 == given.shape.size())
    array.dims->value.insert(array.dims->value.begin(), read_name(*stack, "'stack'"));
}

ArraySpec read_array(Name name, Role role, const Node& node, const std::optional<HostArrays>& memory, const Job& job) {
  ArraySpec array;
  array.name = std::move(name);
  array.role = role;
  const char* noun = role == Role::kInput ? "input" : role == Role::kOutput ? "output" : "scratch array";
  const std::string what = fmt::format("the {} '{}'", noun, array.name.value);
  if (role == Role::kInput) {
    node.check_keys(what, {"file", "dataset", "dims", "dtype", "values", "slice", "sel", "field", "unpack", "units",
                           "concat", "stack", "axes", "align", "else"});
  } else if (role == Role::kOutput) {
    node.check_keys(what, {"file", "dataset", "dims", "dtype", "like", "init", "compression", "chunks", "attrs",
                           "attrs_from", "global_attrs", "labels", "pack", "unlimited"});
  } else {
    node.check_keys(what, {"dims", "dtype", "like", "init"});
  }

  if (const Node* dims = node.find("dims")) array.dims = {read_names(*dims, "'dims'"), dims->place};
  if (const Node* type = node.find("dtype")) array.type = read_dtype(*type);
  if (const Node* like = node.find("like")) array.like = read_name(*like, "'like'");
  if (const Node* init = node.find("init")) array.init = read_expr(*init, "'init'");
  read_output_attributes(node, array);
  const Node* file = node.find("file");
  const Node* dataset = node.find("dataset");
  if (const Node* axes = node.find("axes")) array.axes = {read_names(*axes, "'axes'"), axes->place};
  if (const Node* align = node.find("align")) {
    const std::string choice = lower_case(align->as_text("'align'"));
    if (choice != "coordinates" && choice != "position")
      refuse(align->place, "'align' is coordinates or position, not '{}'", align->text);
    array.aligns_by_position = choice == "position";
  }
  if (role == Role::kInput && memory && memory->contains(array.name.value)) {
    take_from_memory(node, memory->at(array.name.value), array);
  } else if (const Node* values = node.find("values")) {
    node.check_keys(what + ", which has 'values'", {"values", "dims", "dtype"});
    array.values = read_values(*values, job);
  } else if (role == Role::kInput || (role == Role::kOutput && (file != nullptr || !memory))) {
    if (file == nullptr)
      refuse(array.name.place, "{} needs a 'file'{}", what, memory ? ", or an array in inputs=" : "");
    read_storage(node, array);
    for (const Node& item : file->as_list("'file'")) array.files.push_back(read_text(item, "'file'"));
    if (array.files.empty() || (array.files.size() > 1 && !array.concat && !array.stack)) {
      refuse(file->place, "{} needs one file{}", what,
             role == Role::kInput ? ", or 'concat' or 'stack' to join several" : "");
    }
    array.file = array.files[0];
    array.dataset = dataset == nullptr ? array.name : read_text(*dataset, "'dataset'");
    Strings parts = split(array.dataset.value, "/");
    std::erase(parts, ".");
    if (parts.empty()) refuse(array.dataset.place, "'{}' is a group, not a dataset", array.dataset.value);
    array.dataset.value = "/" + join(parts, "/");
  }
  return array;
}

void set_key(Node& map, const Node& key, const Node& value) {
  const auto found = std::ranges::find(map.keys, key.text, &Node::text);
  if (found != map.keys.end()) {
    map.items[found - map.keys.begin()] = value;
    return;
  }
  map.keys.push_back(key);
  map.items.push_back(value);
}

// An input's node once for each of its datasets, and then as its `else` changes it.
std::vector<Node> forms_of(const Node& node) {
  std::vector<Node> forms;
  const Node* datasets = node.find("dataset");
  if (datasets != nullptr && datasets->type == Node::Type::kList) {
    if (datasets->items.empty()) refuse(datasets->place, "'dataset' needs at least one name");
    for (const Node& dataset : datasets->items) set_key(forms.emplace_back(node), {.text = "dataset"}, dataset);
  } else {
    forms.push_back(node);
  }
  const Node* changes = node.find("else");
  if (changes == nullptr) return forms;
  if (changes->as_map("'else'").find("values") != nullptr) {
    forms.push_back(*changes);
    return forms;
  }
  changes->check_keys("'else'", {"dataset", "dims", "slice", "sel", "field", "unpack", "units", "axes", "values"});
  if (changes->find("dataset") == nullptr) refuse(changes->place, "'else' needs a 'dataset' or 'values'");
  Node changed{.type = Node::Type::kMap, .place = node.place};
  for (const Node* map : {&node, changes}) {
    for (std::size_t i = 0; i < map->keys.size(); ++i) {
      if (map->keys[i].text != "else") set_key(changed, map->keys[i], map->items[i]);
    }
  }
  std::ranges::move(forms_of(changed), std::back_inserter(forms));
  return forms;
}

ArraySpec read_input(const Name& name, const Node& node, const std::optional<HostArrays>& memory, const Job& job) {
  const std::vector<Node> forms = forms_of(node.as_map(fmt::format("the input '{}'", name.value)));
  ArraySpec input = read_array(name, Role::kInput, forms[0], memory, job);
  for (std::size_t i = 1; i < forms.size() && !input.given; ++i)
    input.alternatives.push_back(read_array(name, Role::kInput, forms[i], memory, job));
  return input;
}

}  // namespace

void read_arrays(const Node& root, const std::optional<HostArrays>& memory, Job& job) {
  for (const auto& [key, role] :
       {std::pair{"inputs", Role::kInput}, {"outputs", Role::kOutput}, {"scratch", Role::kScratch}}) {
    for (auto& [name, node] : read_entries(root, key, [](const Node& value, std::string_view) { return &value; })) {
      job.arrays.push_back(role == Role::kInput ? read_input(name, *node, memory, job)
                                                : read_array(std::move(name), role, *node, memory, job));
    }
  }
  std::set<std::string> inputs;
  for (const ArraySpec& array : job.arrays) {
    if (array.role == Role::kInput) inputs.insert(array.name.value);
  }
  for (const auto& [name, given] : memory.value_or(HostArrays{})) {
    if (!inputs.contains(name))
      refuse({job.path}, "inputs= has '{}', and the job has no such input{}", name,
             suggest(name, Strings(inputs.begin(), inputs.end())));
  }
}

}  // namespace ferry::detail
