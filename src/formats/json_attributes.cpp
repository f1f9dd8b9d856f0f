#include "formats/json_attributes.hpp"

#include <cmath>
#include "ferry/version.hpp"

namespace ferry::detail {
namespace {

// It starts a string that stands for a bare word.
constexpr char kBare = '\1';

std::optional<Number> number_in(const nlohmann::json& value) {
  if (value.is_number_unsigned()) return Integer{value.get<std::uint64_t>()};
  if (value.is_number_integer()) return Integer{value.get<std::int64_t>()};
  if (value.is_number()) return value.get<double>();
  const auto* text = value.get_ptr<const std::string*>();
  if (text == nullptr || !text->starts_with(kBare)) return std::nullopt;
  return text->ends_with("NaN") ? NAN : text->find('-') == 1 ? -INFINITY : INFINITY;
}

}  // namespace

nlohmann::json parse_python_json(std::string_view text) {
  constexpr int kDeepest = 100;
  std::string strict;
  bool is_quoted = false;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const std::size_t bare = is_quoted                                  ? 0
                             : text.substr(at).starts_with("NaN")       ? 3
                             : text.substr(at).starts_with("Infinity")  ? 8
                             : text.substr(at).starts_with("-Infinity") ? 9
                                                                        : 0;
    if (bare > 0) {
      strict.append("\"\\u0001").append(text.substr(at, bare)).append("\"");
      at += bare - 1;
      continue;
    }
    strict += c;
    if (is_quoted && c == '\\' && at + 1 < text.size()) strict += text[++at];
    is_quoted = is_quoted != (c == '"');
    if (!is_quoted) depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    if (depth > kDeepest) return nlohmann::json::value_t::discarded;
  }
  return nlohmann::json::parse(strict, nullptr, false);
}

std::string json_text(const nlohmann::json& value, int indent) {
  return value.dump(indent, ' ', true, nlohmann::json::error_handler_t::replace);
}

Attributes attributes_in(const nlohmann::json& object, Strings& unreadable) {
  Attributes attributes;
  if (!object.is_object()) return attributes;
  for (const auto& [name, value] : object.items()) {
    Attribute attribute{.name = name, .type = DType::kInt64, .is_list = value.is_array()};
    const nlohmann::json items = value.is_array() ? value : nlohmann::json::array({value});
    for (const nlohmann::json& item : items) {
      const auto number = number_in(item);
      if (number) attribute.numbers.push_back(*number);
      if (number && !std::holds_alternative<Integer>(*number)) attribute.type = DType::kFloat64;
      if (number && attribute.type == DType::kInt64 && !to_element(*number, DType::kInt64))
        attribute.type = DType::kUint64;
      if (!number && item.is_string()) attribute.texts.push_back(item);
    }
    const bool is_plain = !items.empty() && std::max(attribute.numbers.size(), attribute.texts.size()) == items.size();
    is_plain ? attributes.push_back(std::move(attribute)) : unreadable.push_back(name);
  }
  return attributes;
}

nlohmann::json json_of(const Attributes& attributes) {
  nlohmann::json object = nlohmann::json::object();
  for (const Attribute& attribute : attributes) {
    nlohmann::json items = attribute.texts;
    for (const Number& number : attribute.numbers) {
      const double real = to_double(number);
      if (!std::isfinite(real)) {
        items.push_back(std::isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity");
      } else if (const auto whole = to_integer(number); whole && !is_inexact(attribute.type)) {
        items.push_back(*whole < 0 ? nlohmann::json(static_cast<std::int64_t>(*whole))
                                   : nlohmann::json(static_cast<std::uint64_t>(*whole)));
      } else {
        items.push_back(real);
      }
    }
    object[attribute.name] = items.size() == 1 ? items[0] : items;
  }
  return object;
}

Attributes attributes_of(const Provenance& provenance) {
  return {{"ferry_format", {}, {Integer{kOutputFormat}}, DType::kInt64},
          {"ferry_version", {std::string(kVersion)}},
          {"ferry_job", {provenance.job}},
          {"ferry_kernels", {provenance.kernels}},
          {"ferry_inputs", {provenance.inputs}},
          {"ferry_dependencies", {provenance.dependencies}},
          {"ferry_fingerprint", {provenance.fingerprint}},
          {"ferry_corrections", {}, {Integer{provenance.corrections}}, DType::kInt64}};
}

std::optional<Provenance> provenance_in(const Attributes& attributes) {
  Provenance found{text_of(attributes, "ferry_job"), text_of(attributes, "ferry_kernels"),
                   text_of(attributes, "ferry_inputs"), text_of(attributes, "ferry_fingerprint")};
  found.dependencies = text_of(attributes, "ferry_dependencies");
  if (const Attribute* count = find_attribute(attributes, "ferry_corrections");
      count != nullptr && !count->numbers.empty())
    found.corrections = static_cast<int>(to_integer(count->numbers[0]).value_or(0));
  return found.fingerprint.empty() ? std::nullopt : std::optional(found);
}

}  // namespace ferry::detail
