#include "formats/zarr/metadata.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include "core/checked.hpp"
#include "core/error.hpp"
#include "formats/json_attributes.hpp"
#include "formats/zarr/numcodecs.hpp"

namespace ferry::detail::zarr {
namespace {

using Json = nlohmann::json;
constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

Shape lengths_in(const Json& list, Index least) {
  if (!list.is_array() || list.size() > 32) fail("a shape in its metadata is no list of up to 32 lengths");
  for (const Json& length : list) {
    if (!length.is_number_integer() || length.get<Index>() < least || length.get<Index>() >= Index{1} << 56U)
      fail("a shape in its metadata has the length {}", json_text(length));
  }
  return list.get<Shape>();
}

// In version 3 it is a name alone, or with a configuration.
std::pair<std::string, Json> named(const Json& item) {
  if (item.is_string()) return {item, Json::object()};
  return {item.at("name"), item.value("configuration", Json::object())};
}

void check_chunk(const Shape& chunk, std::size_t element_bytes) {
  if (volume(chunk) > INT32_MAX / static_cast<Index>(element_bytes))
    fail("a chunk of the shape ({}) would have 2 GiB or more", fmt::join(chunk, ", "));
}

void check_value_steps(const Codecs& codecs, const Shape& chunk, const Metadata& array) {
  if (codecs.value_steps.empty()) return;
  if (array.text != Metadata::Text::kNone) fail("it holds text, and has filters for numbers");
  if (codecs.sharding) fail("it has filters that work on whole shards, and ferry reads only those within shards");
  if (codecs.most_bytes(volume(chunk) * array.element_bytes) > INT32_MAX)
    fail("its filters would give a chunk 2 GiB or more");
}

Codecs codecs_in(const Json& list, Shape chunk, Metadata& array, int depth);

std::shared_ptr<const Codecs::Sharding> sharding_in(const Json& options, const Shape& shard, Metadata& array,
                                                    int depth) {
  if (depth == 4) fail("its shards are nested too deeply");
  Codecs::Sharding sharding{lengths_in(options.at("chunk_shape"), 1)};
  if (!std::ranges::equal(shard, sharding.chunk, [](Index outer, Index inner) { return outer % inner == 0; }))
    fail("its chunks do not divide its shards");
  Shape index(shard.size() + 1, 2);
  std::ranges::transform(shard, sharding.chunk, index.begin(), std::divides());
  check_chunk(index, 8);
  sharding.codecs = codecs_in(options.at("codecs"), sharding.chunk, array, depth + 1);
  if (sharding.codecs.sharding) check_chunk(sharding.chunk, array.element_bytes);
  Metadata of_index{.type = DType::kUint64, .element_bytes = 8};
  sharding.index_codecs = codecs_in(options.at("index_codecs"), index, of_index, 4);
  if (!sharding.index_codecs.value_steps.empty() || !std::ranges::all_of(sharding.index_codecs.filters, is_checksum))
    fail("the index of its shards is compressed");
  sharding.is_index_first = options.value("index_location", "end") == "start";
  return std::make_shared<Codecs::Sharding>(std::move(sharding));
}

Codecs codecs_in(const Json& list, Shape chunk, Metadata& array, int depth) {
  Codecs codecs;
  bool has_bytes = false;
  ValueFilter::Type type{array.type};
  for (const Json& item : list) {
    const auto [name, options] = named(item);
    if (has_bytes || is_value_filter(name)) {
      add_codec(name, options, type, codecs);
    } else if (name == "transpose") {
      const auto is_flattening = [](const auto& step) {
        const ValueFilter::Id id = std::get<ValueFilter>(step).id;
        return id == ValueFilter::Id::kDelta || id == ValueFilter::Id::kPackBits;
      };
      if (std::ranges::any_of(codecs.value_steps, is_flattening)) fail("it transposes what a filter has flattened");
      std::vector<std::size_t> before(chunk.size());
      std::iota(before.begin(), before.end(), 0);
      const auto order = options.at("order").get<std::vector<std::size_t>>();
      if (!std::ranges::is_permutation(order, before)) fail("its transpose has no order of its axes");
      if (!codecs.order.empty()) before = codecs.order;
      codecs.order.clear();
      const Shape lengths = std::exchange(chunk, {});
      for (const std::size_t axis : order) {
        codecs.order.push_back(before[axis]);
        chunk.push_back(lengths[axis]);
      }
    } else {
      has_bytes = true;
      (codecs.value_steps.empty() ? codecs.is_swapped
                                  : std::get<ValueFilter>(codecs.value_steps.back()).encoded.is_swapped) =
          options.value("endian", Json()) == "big";
      if (name == "sharding_indexed") codecs.sharding = sharding_in(options, chunk, array, depth);
      if (!codecs.sharding && name != (array.text == Metadata::Text::kVariable ? "vlen-utf8" : "bytes"))
        fail("it needs the codec '{}', which ferry lacks", name);
    }
  }
  if (!has_bytes) fail("its metadata has no codec that makes bytes");
  if (std::ranges::is_sorted(codecs.order)) codecs.order.clear();
  if (!codecs.sharding || !codecs.order.empty() || !codecs.filters.empty()) check_chunk(chunk, array.element_bytes);
  check_value_steps(codecs, chunk, array);
  return codecs;
}

Element real_fill(const Json& value, DType type) {
  if (value.is_string() && value.get<std::string>().starts_with("0x")) {
    const auto bits = parse_number(value.get<std::string>());
    if (const auto element = bits ? to_element(*bits, DType::kUint64) : std::nullopt) return *element;
  }
  const std::string text = value.is_string() ? value.get<std::string>() : json_text(value);
  const auto number = text.ends_with("NaN")        ? Number{double{NAN}}
                      : text.ends_with("Infinity") ? Number{text.find('-') == std::string::npos ? HUGE_VAL : -HUGE_VAL}
                                                   : parse_number(text);
  const auto element = number ? to_element(*number, type) : std::nullopt;
  if (!element) fail("its fill value {} is no {}", json_text(value), name_of(type));
  return *element;
}

Element fill_in(const Json& value, const Metadata& array) {
  if (value.is_null() || array.text != Metadata::Text::kNone) return {};
  if (value == "NaT") return real_fill(INT64_MIN, array.type);
  if (kind_of(array.type) != Kind::kComplex || !value.is_array()) return real_fill(value, array.type);
  const std::size_t half = array.element_bytes / 2;
  Element both;
  for (const std::size_t i : {0, 1})
    std::copy_n(real_fill(value.at(i), checked(find_dtype(Kind::kFloat, half))).bytes.begin(), half,
                both.bytes.begin() + (i * half));
  return both;
}

void set_text(Metadata& array, Metadata::Text text, std::size_t bytes) {
  if (bytes == 0 || bytes > 65536 || (text == Metadata::Text::kUtf32 && bytes % 4 != 0))
    fail("its strings claim to have {} bytes", bytes);
  array.text = text;
  array.element_bytes = bytes;
}

void set_type(Metadata& array, std::optional<DType> type, const Json& given) {
  if (!type) fail("it has the type {}, which is no dtype of ferry's", json_text(given));
  array.type = *type;
  array.element_bytes = size_of(*type);
}

// NumPy's datetime64 counts such units from 1970.
void set_times(Metadata& array, const std::string& unit, const Json& given) {
  static const std::map<std::string, std::string> names{
      {"D", "days"},          {"h", "hours"},         {"m", "minutes"},     {"s", "seconds"},
      {"ms", "milliseconds"}, {"us", "microseconds"}, {"ns", "nanoseconds"}};
  set_type(array, names.contains(unit) ? std::optional(DType::kInt64) : std::nullopt, given);
  array.time_unit = names.at(unit);
}

// NumPy's names, such as `<f4`.
void read_type_string(const Json& given, Metadata& array) {
  const std::string name = given.is_string() ? given.get<std::string>() : "";
  const std::size_t count =
      name.size() > 2 && name.size() < 9 && name.find_first_not_of("0123456789", 2) == std::string::npos
          ? std::stoul(name.substr(2))
          : 0;
  const char letter = name.size() < 2 ? '?' : name[1];
  array.codecs.is_swapped = name.starts_with('>');
  if (letter == 'M' && name.size() > 5) return set_times(array, name.substr(4, name.size() - 5), given);
  if (letter == 'O') return set_text(array, Metadata::Text::kVariable, 1);
  if (letter == 'S') return set_text(array, Metadata::Text::kBytes, count);
  if (letter == 'U') return set_text(array, Metadata::Text::kUtf32, 4 * count);
  const std::size_t kind = std::string_view("biufc").find(letter);
  set_type(array, kind == std::string::npos ? std::nullopt : find_dtype(static_cast<Kind>(kind), count), given);
}

void read_version_2(const Json& json, const Json& attributes, Metadata& array) {
  array.chunk = lengths_in(json.at("chunks"), 1);
  read_type_string(json.at("dtype"), array);
  check_chunk(array.chunk, array.element_bytes);
  for (std::size_t i = array.chunk.size(); json.at("order") == "F" && i-- > 0;) array.codecs.order.push_back(i);
  Json codecs = json.value("filters", Json());
  if (!json.at("compressor").is_null()) codecs.push_back(json["compressor"]);
  ValueFilter::Type type{array.type, array.codecs.is_swapped};
  for (const Json& codec : codecs) {
    if (array.text != Metadata::Text::kVariable || codec.at("id") != "vlen-utf8")
      add_codec(codec.at("id"), codec, type, array.codecs);
  }
  check_value_steps(array.codecs, array.chunk, array);
  array.has_stated_separator = !json.value("dimension_separator", Json()).is_null();
  array.separator = json.value("dimension_separator", Json()) == "/" ? '/' : '.';
  array.fill = fill_in(json.at("fill_value"), array);
  array.attributes = attributes_in(attributes, array.unreadable_attributes);
  if (!attributes.contains("_ARRAY_DIMENSIONS")) return;

  // For xarray, the fill value marks what is missing. But 0 is what other writers give any array.
  attributes["_ARRAY_DIMENSIONS"].get_to(array.dims);
  std::erase_if(array.attributes, [](const Attribute& attribute) { return attribute.name == "_ARRAY_DIMENSIONS"; });
  const bool is_real =
      array.text == Metadata::Text::kNone && array.type != DType::kBool && kind_of(array.type) != Kind::kComplex;
  if (!is_real || json["fill_value"].is_null() || attributes.contains("_FillValue")) return;
  const Number fill = to_number(array.fill, array.type);
  array.has_zero_for_a_mark = to_double(fill) == 0;
  if (!array.has_zero_for_a_mark) array.attributes.push_back({"_FillValue", {}, {fill}, array.type});
}

std::optional<double> decode_fill_value(const std::string& text) {
  if (text.size() != 12 || text.find_first_not_of(kBase64) != 11) return std::nullopt;
  Integer bits = 0;
  for (const char digit : text.substr(0, 11)) bits = (bits << 6U) | kBase64.find(digit);
  return std::bit_cast<double>(__builtin_bswap64(static_cast<std::uint64_t>(bits >> 2U)));
}

// An extension may change what the chunks mean, unless it says that it does not.
void refuse_extensions(const Json& json) {
  static const Strings known = split(
      "zarr_format node_type shape data_type chunk_grid chunk_key_encoding fill_value codecs attributes "
      "storage_transformers dimension_names",
      " ");
  for (const auto& [key, value] : json.items()) {
    if (std::ranges::count(known, key) == 0 && !(value.is_object() && value.value("must_understand", Json()) == false))
      fail("it needs the extension '{}', which ferry lacks", key);
  }
}

void read_version_3(const Json& json, Metadata& array) {
  refuse_extensions(json);
  const auto [type, type_options] = named(json.at("data_type"));
  if (type == "string") {
    set_text(array, Metadata::Text::kVariable, 1);
  } else if (type == "fixed_length_utf32" || type == "null_terminated_bytes") {
    set_text(array, type == "fixed_length_utf32" ? Metadata::Text::kUtf32 : Metadata::Text::kBytes,
             type_options.at("length_bytes"));
  } else if (type == "numpy.datetime64" && type_options.at("scale_factor") == 1) {
    set_times(array, type_options.at("unit"), json["data_type"]);
  } else {
    set_type(array, find_dtype(type), json["data_type"]);
  }
  const auto [grid, grid_options] = named(json.at("chunk_grid"));
  if (grid != "regular") fail("its chunks are on a grid of the kind '{}', and ferry reads only regular ones", grid);
  array.chunk = lengths_in(grid_options.at("chunk_shape"), 1);
  const auto [keys, key_options] = named(json.at("chunk_key_encoding"));
  if (keys != "default" && keys != "v2") fail("its chunks are named in the unknown way '{}'", keys);
  if (!json.value("storage_transformers", Json()).empty()) fail("it has storage transformers, which ferry lacks");
  array.key_prefix = keys == "default" ? "c" : "";
  array.separator = key_options.value("separator", keys == "default" ? "/" : ".") == "/" ? '/' : '.';
  array.codecs = codecs_in(json.at("codecs"), array.chunk, array, 0);
  array.fill = fill_in(json.at("fill_value"), array);
  for (const Json& name : json.value("dimension_names", Json()))
    array.dims.push_back(name.is_null() ? "" : name.get<std::string>());
  array.attributes = attributes_in(json.value("attributes", Json()), array.unreadable_attributes);
  for (Attribute& attribute : array.attributes) {
    if (attribute.name != "_FillValue" || array.text != Metadata::Text::kNone) continue;
    // A complex number is two.
    if (kind_of(array.type) == Kind::kComplex && attribute.texts.size() == 2) {
      const auto imaginary = decode_fill_value(attribute.texts[1]);
      if (imaginary && (*imaginary == 0 || std::isnan(*imaginary))) attribute.texts.pop_back();
    }
    if (const auto value = decode_fill_value(join(attribute.texts))) attribute = {attribute.name, {}, {*value}};
    const auto fits = [&](const Number& number) { return to_element(number, array.type).has_value(); };
    if (kind_of(array.type) != Kind::kComplex && std::ranges::all_of(attribute.numbers, fits))
      attribute.type = array.type;
  }
}

}  // namespace

std::size_t Codecs::most_bytes(std::size_t bytes) const {
  std::size_t most = bytes;
  for (const auto& step : value_steps) {
    const auto* filter = std::get_if<ValueFilter>(&step);
    bytes = filter != nullptr ? filter->encoded_bytes(bytes) : encoded_bound(bytes);
    most = std::max(most, bytes);
  }
  return encoded_bound(most);
}

std::string Metadata::key_of(const Shape& corner) const {
  std::string key = key_prefix;
  for (std::size_t i = 0; i < corner.size(); ++i)
    key += (key.empty() ? "" : std::string{separator}) + std::to_string(corner[i] / chunk[i]);
  return key.empty() ? "0" : key;
}

Metadata parse_metadata(std::string_view array, std::string_view attributes) try {
  const Json json = parse_python_json(array);
  const Json attributes_json = parse_python_json(attributes);
  if (!json.is_object() || !attributes_json.is_object()) fail("its metadata is no JSON object; it may be cut short");
  const Json& version = json.at("zarr_format");
  if (version != 2 && version != 3) fail("it is of Zarr's version {}, and ferry reads 2 and 3", json_text(version));
  if (json.value("node_type", "array") != "array") fail("it is a group, not an array");
  Metadata metadata{lengths_in(json.at("shape"), 0)};
  version == 2 ? read_version_2(json, attributes_json, metadata) : read_version_3(json, metadata);
  if (metadata.chunk.size() != metadata.shape.size()) fail("its chunks have other axes than it has");
  if (volume(metadata.shape) >= Index{1} << 56U) fail("it claims to have 2^56 elements or more");
  if (metadata.dims.size() != metadata.shape.size()) metadata.dims.assign(metadata.shape.size(), "");
  if (!metadata.time_unit.empty()) {
    std::erase_if(metadata.attributes, [](const Attribute& a) { return a.name == "units" || a.name == "calendar"; });
    metadata.attributes.push_back({"units", {metadata.time_unit + " since 1970-01-01"}});
    metadata.attributes.push_back({"calendar", {"proleptic_gregorian"}});
  }
  return metadata;
} catch (const Json::exception& error) {
  fail("its metadata is not Zarr's: {}", error.what());
}

std::string encode_fill_value(double value) {
  const Integer bits = Integer{__builtin_bswap64(std::bit_cast<std::uint64_t>(value))} << 2U;
  std::string text;
  for (unsigned shift = 66; shift > 0;) text += kBase64[static_cast<std::size_t>(bits >> (shift -= 6)) % 64];
  return text + "=";
}

}  // namespace ferry::detail::zarr
