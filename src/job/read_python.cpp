
#include "core/json.hpp"
#include "job/fields.hpp"

namespace ferry::detail {
namespace {

std::string json_string(const std::string& text) { return dump_json(nlohmann::json(text)); }

// Python's dialect of JSON, which has NaN and Infinity.
std::string as_keyword_value(const Node& node) {
  if (node.type == Node::Type::kNull) return "null";
  if (node.type == Node::Type::kText) {
    std::string word = lower_case(node.text);
    const auto number = node.is_quoted ? std::nullopt : parse_number(word);
    if (!number) return json_string(node.text);
    if (word == "true" || word == "false") return word;
    if (std::holds_alternative<Integer>(*number)) return to_string(*number);
    const double real = to_double(*number);
    return std::isnan(real)    ? "NaN"
           : !std::isinf(real) ? fmt::format("{:.17e}", real)
           : real > 0          ? "Infinity"
                               : "-Infinity";
  }
  const bool is_map = node.type == Node::Type::kMap;
  Strings items;
  for (std::size_t i = 0; i < node.items.size(); ++i)
    items.push_back((is_map ? json_string(node.keys[i].text) + ": " : "") + as_keyword_value(node.items[i]));
  return is_map ? "{" + join(items) + "}" : "[" + join(items) + "]";
}

}  // namespace

void read_python(const Node& node, KernelSpec& step) {
  const std::string& name = step.kernel.value;
  if (const std::size_t colon = name.rfind(':'); colon == std::string::npos || colon == 0 || colon + 1 == name.size())
    refuse(step.kernel.place, "'python' takes the form file.py:function or package.module:function, not '{}'", name);
  if (const Node* keywords = node.find("kwargs"); keywords != nullptr && !keywords->as_map("'kwargs'").keys.empty())
    step.python.keywords = as_keyword_value(*keywords);
  if (const Node* arrays = node.find("arrays")) {
    const std::string place = lower_case(arrays->as_text("'arrays'"));
    if (place != "host" && place != "device")
      refuse(arrays->place, "'arrays' is host or device, not '{}'", arrays->text);
    step.python.takes_device_arrays = place == "device";
  }
  const Node* returns = node.find("returns");
  if (returns == nullptr) return;
  if (!step.writes) step.writes.emplace();
  for (const Name& result : read_names(*returns, "'returns'")) {
    step.args.value.push_back(parse_expr(result.value, result.place));
    step.writes->push_back(result);
    ++step.python.results;
  }
}

}  // namespace ferry::detail
