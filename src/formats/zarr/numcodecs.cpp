#include "formats/zarr/numcodecs.hpp"

#include <map>
#include "core/checked.hpp"
#include "core/error.hpp"
#include "formats/json_attributes.hpp"

namespace ferry::detail::zarr {
namespace {

std::string without_prefix(const std::string& name) { return name.substr(name.starts_with("numcodecs.") ? 10 : 0); }

// NumPy's names: `<f4`, `f4` or `float32`.
ValueFilter::Type type_in(const nlohmann::json& options, const char* key, const ValueFilter::Type& otherwise) {
  if (options.value(key, nlohmann::json()).is_null()) return otherwise;
  const auto given = options[key].get<std::string>();
  const std::string name = given.substr(given.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const std::string& known : dtype_names()) {
    const DType type = checked(find_dtype(known));
    if (name == known || name == fmt::format("{}{}", "biufc"[static_cast<int>(kind_of(type))], size_of(type)))
      return {type, given.starts_with('>')};
  }
  fail("a filter of it has the type {}, which is no dtype of ferry's", json_text(given));
}

ValueFilter value_filter(const std::string& name, const nlohmann::json& options, const ValueFilter::Type& given) {
  using Id = ValueFilter::Id;
  if (name == "packbits") return {Id::kPackBits};
  if (name == "astype")
    return {Id::kAsType, type_in(options, "decode_dtype", given), type_in(options, "encode_dtype", given)};
  // Bitround and quantize have done their rounding, and there is nothing to undo.
  ValueFilter filter{name == "delta" ? Id::kDelta : Id::kAsType, type_in(options, "dtype", given)};
  filter.encoded = type_in(options, "astype", filter.decoded);
  if (name != "fixedscaleoffset") return filter;
  filter = {Id::kFixedScaleOffset, filter.decoded, filter.encoded, options.at("scale"), options.at("offset")};
  if (filter.scale == 0 || kind_of(filter.encoded.type) == Kind::kComplex)
    fail("its fixedscaleoffset has the scale 0, or complex numbers");
  return filter;
}

Filter byte_filter(const std::string& name, const nlohmann::json& options) {
  static const std::map<std::string, int> ids{{"blosc", Filter::kBlosc},
                                              {"zstd", Filter::kZstd},
                                              {"gzip", Filter::kGzipFile},
                                              {"zlib", Filter::kDeflate},
                                              {"lz4", Filter::kLz4Block},
                                              {"shuffle", Filter::kShuffle},
                                              {"crc32", Filter::kCrc32},
                                              {"crc32c", Filter::kCrc32c},
                                              {"adler32", Filter::kAdler32},
                                              {"fletcher32", Filter::kFletcher32},
                                              {"jenkins_lookup3", Filter::kLookup3}};
  const auto found = ids.find(without_prefix(name));
  if (found == ids.end())
    fail("it needs the codec '{}', which ferry lacks; its compressors are Blosc, Zstandard, gzip, zlib and LZ4", name);
  const int id = found->second;
  if (id == Filter::kShuffle) return {id, {std::max(1U, options.value("elementsize", 4U))}};
  if (!options.value("prefix", nlohmann::json()).is_null())
    fail("its checksum has a prefix, which ferry does not read");
  const nlohmann::json location = options.value("location", nlohmann::json());
  const bool is_first = location.is_null() ? id == Filter::kCrc32 || id == Filter::kAdler32 : location == "start";
  return {id, {static_cast<unsigned>(is_first), options.value("initval", 0U)}};
}

}  // namespace

bool is_value_filter(const std::string& name) {
  static const Strings names{"astype", "bitround", "delta", "fixedscaleoffset", "packbits", "quantize"};
  return std::ranges::count(names, without_prefix(name)) > 0;
}

void add_codec(const std::string& name, const nlohmann::json& options, ValueFilter::Type& given, Codecs& codecs) {
  if (codecs.filters.size() + codecs.value_steps.size() >= 16) fail("it has too many codecs");
  if (!is_value_filter(name)) return codecs.filters.push_back(byte_filter(name, options));
  const ValueFilter filter = value_filter(without_prefix(name), options, given);
  given = filter.encoded;
  if (filter.id == ValueFilter::Id::kAsType && filter.decoded == filter.encoded) return;
  for (Filter& earlier : std::exchange(codecs.filters, {})) codecs.value_steps.emplace_back(std::move(earlier));
  codecs.value_steps.emplace_back(filter);
  constexpr std::size_t kTrial = std::size_t{1} << 20U;
  if (codecs.most_bytes(kTrial) > 32 * kTrial) fail("its filters would make a chunk over 32 times as large");
}

}  // namespace ferry::detail::zarr
