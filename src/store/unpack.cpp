#include "store/unpack.hpp"

#include <strings.h>

#include <cmath>
#include <cstring>

#include "core/element.hpp"
#include "core/error.hpp"

namespace ferry::detail {
namespace {

struct Packing {
  DType raw;  // As `_Unsigned` has it.
  double scale = 1;
  double offset = 0;
  std::vector<Element> missing;
  DType result;
  Strings effects;
  std::string text;  // An effect that cannot be applied, because its value is no number.
};

Packing packing_of(const Attributes& attributes, DType stored) {
  Packing packing{stored, 1, 0, {}, stored, {}, {}};
  if (stored == DType::kBool || kind_of(stored) == Kind::kComplex) return packing;
  const Attribute* is_unsigned = find_attribute(attributes, "_Unsigned");
  if (kind_of(stored) == Kind::kSigned && is_unsigned != nullptr && !is_unsigned->texts.empty() &&
      ::strcasecmp(is_unsigned->texts[0].c_str(), "true") == 0) {
    packing.raw = find_dtype(Kind::kUnsigned, size_of(stored)).value();
    packing.effects.emplace_back("_Unsigned=true");
  }

  // As in xarray: float32 where the data and the attributes are no more precise than that.
  bool needs_float = false;
  bool needs_double = size_of(stored) > (is_inexact(stored) ? 4 : 2);
  for (const auto& [name, value, neutral] :
       {std::tuple{"scale_factor", &packing.scale, 1.0}, {"add_offset", &packing.offset, 0.0}}) {
    const Attribute* attribute = find_attribute(attributes, name);
    if (attribute != nullptr && !attribute->texts.empty())
      packing.effects.push_back(packing.text = fmt::format("{}='{}'", name, join(attribute->texts)));
    if (attribute == nullptr || attribute->numbers.empty()) continue;
    *value = to_double(attribute->numbers[0]);
    needs_float = true;
    needs_double = needs_double || attribute->type != DType::kFloat32;
    if (*value != neutral) packing.effects.push_back(fmt::format("{}={}", name, *value));
  }
  for (const char* name : {"_FillValue", "missing_value"}) {
    const Attribute* attribute = find_attribute(attributes, name);
    for (std::size_t i = 0; attribute != nullptr && i < attribute->numbers.size(); ++i) {
      // It may be of another type, and under _Unsigned may be written with or without the sign.
      const Number& number = attribute->numbers[i];
      const auto element = to_element(number, stored) ? to_element(number, stored) : to_element(number, packing.raw);
      if (!element || std::isnan(to_double(number))) continue;
      packing.missing.push_back(*element);
      packing.effects.push_back(fmt::format("{}={}", name, to_string(number)));
      needs_float = true;
    }
  }
  packing.result = !needs_float ? packing.raw : needs_double ? DType::kFloat64 : DType::kFloat32;
  return packing;
}

template <class Real, class Raw>
void unpack(Real* to, const Raw* from, std::size_t count, const Packing& packing) {
  const auto scale = static_cast<Real>(packing.scale);
  const auto offset = static_cast<Real>(packing.offset);
  std::transform(from, from + count, to, [&](Raw raw) { return (cast<Real>(raw) * scale) + offset; });
  for (const Element& element : packing.missing) {
    Raw missing{};
    std::memcpy(static_cast<void*>(&missing), element.bytes.data(), sizeof missing);
    for (std::size_t i = 0; i < count; ++i) {
      if constexpr (std::is_arithmetic_v<Raw>) {
        to[i] = from[i] == missing ? NAN : to[i];
      } else {
        to[i] = cast<double>(from[i]) == cast<double>(missing) ? NAN : to[i];
      }
    }
  }
}

}  // namespace

std::string describe_packing(const Attributes& attributes, DType type) {
  return join(packing_of(attributes, type).effects);
}

SourcePtr unpacked(SourcePtr source, const Attributes& attributes) {
  const Packing packing = packing_of(attributes, source->info().type);
  if (!packing.text.empty())
    fail("cannot unpack with {}, which is text; use 'unpack: false', and scale in a compute step", packing.text);
  if (packing.effects.empty()) return converted(std::move(source), packing.result);
  return mapped(std::move(source), packing.result, [packing](std::byte* to, const std::byte* from, std::size_t count) {
    with_type(packing.raw, [&]<class Raw>(Raw) {
      const auto* raw = reinterpret_cast<const Raw*>(from);
      if (packing.result == DType::kFloat32) return unpack(reinterpret_cast<float*>(to), raw, count, packing);
      if (packing.result == DType::kFloat64) return unpack(reinterpret_cast<double*>(to), raw, count, packing);
      std::memcpy(to, from, count * sizeof(Raw));
    });
  });
}

}  // namespace ferry::detail
