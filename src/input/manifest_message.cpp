// A manifest on its way to other ranks.
#include <nlohmann/json.hpp>

#include "core/checked.hpp"
#include "formats/format.hpp"
#include "input/manifest.hpp"
#include "io/recipe.hpp"

// JSON has no integers that wide.
template <>
struct nlohmann::adl_serializer<ferry::detail::Number> {
  static void to_json(json& to, const ferry::detail::Number& number) {
    const auto* whole = std::get_if<ferry::detail::Integer>(&number);
    to = whole == nullptr ? json(std::get<double>(number)) : json(ferry::detail::to_string(number));
  }
  static void from_json(const json& from, ferry::detail::Number& number) {
    number = from.is_string() ? ferry::detail::checked(ferry::detail::parse_number(from.get<std::string>()))
                              : from.get<double>();
  }
};

namespace ferry::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Element, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DatasetInfo, shape, type, chunk, stored_chunk_bytes, is_ragged, record, is_lz4, part,
                                   has_plain_chunks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Absence, cause, has_guessed_length)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Picks, start, step, count, list, dropped)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredName, file, name, field, label, home, stamp, format, is_growing)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Attribute, name, texts, numbers, type, is_list)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Calibration, first, step, units, labels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scale, name, coordinates, is_unlimited, calibration, is_implied)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AppliedPacking, scale, offset, marks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OpenedDataset, files, describing_files, home, set, attributes, unreadable_attributes,
                                   scales, warnings, corrections, own_packing, applied, pad, padding)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Coordinates, attributes, labels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Auxiliary, name, dims, shape, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DatasetName, file, dataset, field)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FoundFile, stamp, warning)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FoundOrder, files, is_counter)

namespace {

using Json = nlohmann::json;

Json message_of(const Recipe& recipe) {
  Json parts = Json::array();
  for (const Recipe& part : recipe.parts) parts.push_back(message_of(part));
  if (recipe.kind == Recipe::Kind::kStored) return Json::array({recipe.kind, recipe.info, recipe.stored});
  if (recipe.kind == Recipe::Kind::kAbsent) return Json::array({recipe.kind, recipe.info, recipe.absence});
  return Json::array({recipe.kind, recipe.info, parts, recipe.picks, recipe.fill});
}

Recipe recipe_in(const Json& message) {
  Recipe recipe{.kind = message[0], .info = message[1]};
  if (recipe.kind == Recipe::Kind::kStored) {
    message[2].get_to(recipe.stored);
    return recipe;
  }
  if (recipe.kind == Recipe::Kind::kAbsent) {
    message[2].get_to(recipe.absence);
    return recipe;
  }
  for (const Json& part : message[2]) recipe.parts.push_back(recipe_in(part));
  message[3].get_to(recipe.picks);
  message[4].get_to(recipe.fill);
  return recipe;
}

std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

std::string Manifest::encode() const {
  Json all{{"patterns", patterns_}, {"files", files_}, {"orders", orders_}, {"outputs", outputs_}};
  std::map<SourcePtr, std::string> digests;
  for (const auto& [digest, source] : values_) {
    digests[source] = digest;
    all["values"].push_back(Json::array({source->info(), text_of(read_all(*source).span())}));
  }
  for (const auto& [name, found] : datasets_) {
    Json entry{{"name", name}, {"dataset", found.dataset}, {"source", message_of(found.dataset.source->recipe())}};
    if (found.dataset.default_fill) entry["default_fill"] = *found.dataset.default_fill;
    if (found.bounded_axis) entry["bounded_axis"] = *found.bounded_axis;
    if (!found.unreadable.empty()) entry["unreadable"] = found.unreadable;
    for (const auto& coordinates : found.coordinates) {
      Json& axis = entry["coordinates"].emplace_back(coordinates ? Json(*coordinates) : Json());
      if (const SourcePtr source = coordinates ? coordinates->source : nullptr)
        axis["source"] = digests.contains(source) ? Json(digests.at(source)) : message_of(source->recipe());
    }
    all["datasets"].push_back(std::move(entry));
  }
  all["verdicts"] = verdicts_;
  for (const auto& [name, found] : variables_) {
    Json& entry = all["variables"].emplace_back(Json{{"name", name}, {"files", found.files}});
    if (!found.variable) continue;
    entry["variable"] = *found.variable;
    if (const SourcePtr& source = found.variable->values.source)
      entry["source"] = digests.contains(source) ? Json(digests.at(source)) : message_of(source->recipe());
  }
  for (const auto& [key, rows] : rows_)
    all["rows"].push_back(
        Json::array({key, text_of(std::as_bytes(std::span(rows.mask->words()))), rows.has_non_finite}));
  std::string bytes;
  Json::to_cbor(all, bytes);
  return bytes;
}

void Manifest::merge(std::string_view encoded) {
  Json all = Json::from_cbor(encoded);
  patterns_.merge(all["patterns"].get<decltype(patterns_)>());
  files_.merge(all["files"].get<decltype(files_)>());
  orders_.merge(all["orders"].get<decltype(orders_)>());
  outputs_.merge(all["outputs"].get<decltype(outputs_)>());
  for (const Json& values : all["values"]) keep_values(values[0], values[1].get_ref<const std::string&>());
  for (Json& entry : all["datasets"]) {
    FoundDataset found{entry["dataset"], {}};
    found.dataset.source = source_from(recipe_in(entry["source"]));
    if (entry.contains("default_fill")) found.dataset.default_fill = entry["default_fill"].get<Element>();
    if (entry.contains("bounded_axis")) found.bounded_axis = entry["bounded_axis"].get<std::size_t>();
    if (entry.contains("unreadable")) entry["unreadable"].get_to(found.unreadable);
    for (const Json& axis : entry["coordinates"]) {
      auto& coordinates =
          found.coordinates.emplace_back(axis.is_null() ? std::nullopt : std::optional(axis.get<Coordinates>()));
      if (!coordinates || !axis.contains("source")) continue;
      coordinates->source =
          axis["source"].is_string() ? values_.at(axis["source"]) : source_from(recipe_in(axis["source"]));
    }
    datasets_.emplace(entry["name"].get<DatasetName>(), std::move(found));
  }
  verdicts_.merge(all["verdicts"].get<decltype(verdicts_)>());
  for (const Json& entry : all["variables"]) {
    FoundVariable found{std::nullopt, entry["files"]};
    if (entry.contains("variable")) found.variable = entry["variable"].get<Auxiliary>();
    if (found.variable && entry.contains("source")) {
      const Json& source = entry["source"];
      found.variable->values.source = source.is_string() ? values_.at(source) : source_from(recipe_in(source));
    }
    variables_.emplace(entry["name"].get<std::pair<std::string, std::string>>(), std::move(found));
  }
  for (const Json& rows : all["rows"]) {
    const auto& bytes = rows[1].get_ref<const std::string&>();
    std::vector<std::uint64_t> words(bytes.size() / sizeof(std::uint64_t));
    std::ranges::copy(bytes, reinterpret_cast<char*>(words.data()));
    rows_.emplace(rows[0].get<std::pair<std::string, std::string>>(),
                  FoundRows{std::make_shared<Mask>(std::move(words)), rows[2]});
  }
}

}  // namespace ferry::detail
