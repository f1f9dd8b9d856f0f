#include "bind/output_packing.hpp"

#include <cmath>

#include "core/checked.hpp"
#include "core/promotion.hpp"
#include "formats/hdf5/format.hpp"

namespace ferry::detail {
namespace {

bool is_scaling(const Attribute& attribute) {
  return attribute.name == "scale_factor" || attribute.name == "add_offset";
}
bool is_mark(const Attribute& attribute) { return attribute.name == "_FillValue" || attribute.name == "missing_value"; }
bool is_limit(const Attribute& attribute) {
  return attribute.name == "valid_range" || attribute.name == "valid_min" || attribute.name == "valid_max";
}

// The stored type, as `_Unsigned` has it.
DType raw_type_of(const Array& output) {
  const DType stored = output.stored_type();
  const bool is_unsigned =
      kind_of(stored) == Kind::kSigned && lower_case(text_of(output.spec.attributes, "_Unsigned")) == "true";
  return is_unsigned ? checked(find_dtype(Kind::kUnsigned, size_of(stored))) : stored;
}

// Under `_Unsigned` a number may be written with or without the sign.
std::optional<Number> as_stored(const Number& number, const Array& output) {
  const DType stored = output.stored_type();
  const auto element =
      to_element(number, stored) ? to_element(number, stored) : to_element(number, raw_type_of(output));
  return element ? std::optional(to_number(*element, stored)) : std::nullopt;
}

Number as_raw(const Number& stored, const Array& output) {
  return to_number(checked(to_element(stored, output.stored_type())), raw_type_of(output));
}

// CF 8.1: both are float or both are double, and a floating-point variable's are of its own type.
void type_scaling(Array& output) {
  Attributes& attributes = output.spec.attributes;
  const auto has = [&](DType type) {
    return std::ranges::any_of(attributes, [&](const Attribute& a) { return is_scaling(a) && a.type == type; });
  };
  const DType stored = output.stored_type();
  const bool is_single = output.packed_type && is_inexact(stored) ? size_of(stored) <= sizeof(float)
                         : stored == DType::kFloat32              ? is_netcdf_name(output.spec.file.value)
                                                                  : has(DType::kFloat32) && !has(DType::kFloat64);
  for (Attribute& attribute : attributes) {
    if (!is_scaling(attribute) || attribute.numbers.empty()) continue;
    attribute.type = is_single ? DType::kFloat32 : DType::kFloat64;
    for (Number& number : attribute.numbers)
      number = is_single ? static_cast<float>(to_double(number)) : to_double(number);
  }
  scaling_of(output.spec);  // A float32 may have become 0 or infinite.
}

void type_mark(Attribute& mark, const Array& output) {
  const auto refuse_it = [&] {
    refuse(output.spec.name.place, "the attribute '{}' of '{}' must be a number that fits {}", mark.name,
           output.shown_name(), name_of(output.stored_type()));
  };
  if (!mark.texts.empty() || (mark.name == "_FillValue" && mark.numbers.size() != 1)) refuse_it();
  mark.type = output.stored_type();
  for (Number& number : mark.numbers) {
    const std::optional<Number> stored = as_stored(number, output);
    if (!stored) refuse_it();
    number = checked(stored);
  }
}

// As in an input, floating-point limits of packed integers are in the values' own units.
void pack_limit(Attribute& limit, const Array& output, const Scaling& scaling) {
  const Bounds bounds = bounds_of(raw_type_of(output));
  for (Number& number : limit.numbers) {
    const double raw = std::nearbyint((to_double(number) - scaling.offset) / scaling.scale);
    if (std::isnan(raw))
      refuse(output.spec.name.place, "the attribute '{}' of '{}' is NaN", limit.name, output.shown_name());
    number = std::clamp(static_cast<Integer>(std::clamp(raw, -0x1p65, 0x1p65)), bounds.least, bounds.most);
  }
  if (scaling.scale > 0) return;
  std::ranges::reverse(limit.numbers);
  if (limit.name != "valid_range") limit.name = limit.name == "valid_min" ? "valid_max" : "valid_min";
}

void type_limit(Attribute& limit, Array& output, const Scaling& scaling) {
  const DType stored = output.stored_type();
  if (scaling.is_scaled() && is_integer(stored) && is_inexact(limit.type)) {
    pack_limit(limit, output, scaling);
  } else if (scaling.is_scaled() && limit.type == DType::kInt64 && stored != DType::kInt64) {
    output.checked_limits.push_back(limit.name);
  }
  if (std::ranges::all_of(limit.numbers, [&](const Number& number) { return as_stored(number, output).has_value(); })) {
    limit.type = stored;
    for (Number& number : limit.numbers) number = checked(as_stored(number, output));
  } else if (output.packed_type && scaling.is_scaled()) {
    refuse(output.spec.name.place,
           "the attribute '{}' of '{}' does not fit {}; whole numbers there are packed values, so write a limit in the "
           "values' own units with a decimal point",
           limit.name, output.shown_name(), name_of(stored));
  }
}

bool is_real_number(DType type) { return type != DType::kBool && !is_complex(type); }

}  // namespace

bool is_netcdf_name(const std::string& file) {
  return netcdf4_format().is_named_by(lower_case(fs::path(file).extension().string()));
}

bool declares_packing(const std::string& file) { return format_named_by(file).name() != "PNG"; }

Scaling scaling_of(const ArraySpec& output) {
  Scaling scaling;
  for (const Attribute& attribute : output.attributes) {
    if (!is_scaling(attribute)) continue;
    const bool is_scale = attribute.name == "scale_factor";
    const double value = attribute.numbers.size() == 1 ? to_double(attribute.numbers[0]) : NAN;
    if (std::isfinite(value) && !(is_scale && value == 0)) {
      (is_scale ? scaling.scale : scaling.offset) = value;
    } else if (!output.pack || output.pack->value) {
      refuse(output.name.place, "the attribute '{}' of '{}' must be one finite number{}", attribute.name,
             output.shown_name(), is_scale ? " other than 0" : "");
    }
  }
  return scaling;
}

void refuse_unclear_packing(const ArraySpec& output, std::string_view sign) {
  refuse(output.name.place,
         "'{}' has a scale_factor or add_offset, and its values may be packed already, since {}; give it 'pack: false' "
         "if they are, or 'pack: true' for ferry to pack them",
         output.shown_name(), sign);
}

void bind_packing(Program& program, Array& output) {
  ArraySpec& spec = output.spec;
  const DType stored = output.stored_type();
  if (output.packed_type && (!is_real_number(stored) || is_complex(output.type) || !output.record.empty()))
    refuse(spec.name.place, "'{}' cannot be packed, since it is no real numbers; give it 'pack: false'",
           output.shown_name());
  type_scaling(output);
  const Scaling scaling = scaling_of(spec);
  for (Attribute& attribute : spec.attributes) {
    if (is_mark(attribute)) type_mark(attribute, output);
    if (is_limit(attribute) && !attribute.numbers.empty() && is_real_number(stored) &&
        (scaling.is_scaled() || is_netcdf_name(spec.file.value)))
      type_limit(attribute, output, scaling);
  }
  if (!(spec.pack && !spec.pack->value) && encoding_of(output, spec.attributes))
    program.corrections.insert(Correction::kPackedOutput);
}

std::optional<Attribute> default_mark(const Array& output) {
  const ArraySpec& spec = output.spec;
  const DType stored = output.stored_type();
  const bool is_scaled = output.packed_type && std::ranges::any_of(spec.attributes, is_scaling) &&
                         (is_inexact(output.type) || scaling_of(spec).is_scaled());
  const bool needs_it = is_integer(stored) ? is_scaled
                                           : is_netcdf_name(spec.file.value) && output.record.empty() &&
                                                 (stored == DType::kFloat32 || stored == DType::kFloat64);
  if (!needs_it || spec.has_no_mark || std::ranges::any_of(spec.attributes, is_mark)) return std::nullopt;
  return Attribute{"_FillValue", {}, {checked(as_stored(netcdf_fill(raw_type_of(output)), output))}, stored};
}

std::optional<Encoding> encoding_of(const Array& output, const Attributes& attributes) {
  const ArraySpec& spec = output.spec;
  Encoding encoding{
      .array = output.shown_name(), .place = spec.name.place, .from = output.type, .raw = raw_type_of(output)};
  for (const char* name : {"_FillValue", "missing_value"}) {
    const Attribute* mark = find_attribute(attributes, name);
    for (const Number& number : mark == nullptr ? std::vector<Number>{} : mark->numbers) {
      if (const Number raw = as_raw(number, output); std::ranges::count(encoding.marks, raw) == 0)
        encoding.marks.push_back(raw);
    }
  }
  encoding.allows_marks = spec.at_mark != AtMark::kFail;
  encoding.notes_marks = spec.at_mark == AtMark::kWarn;
  encoding.is_single = size_of(output.type) <= sizeof(float) && is_inexact(output.type);
  if (!output.packed_type) {
    // Integers get their marks where they are assigned.
    const bool marks_nan = kind_of(output.type) == Kind::kFloat && !encoding.marks.empty() &&
                           !std::isnan(to_double(encoding.marks[0])) && !spec.is_output_in_memory();
    return marks_nan ? std::optional(encoding) : std::nullopt;
  }
  const Scaling scaling = scaling_of(spec);
  encoding.scale = scaling.scale;
  encoding.offset = scaling.offset;
  // As in netCDF4, the arithmetic is float32's only if the values and the attributes are.
  const auto is_double = [](const Attribute& a) { return is_scaling(a) && a.type != DType::kFloat32; };
  if (std::ranges::any_of(attributes, is_double) || size_of(encoding.raw) > (is_integer(encoding.raw) ? 2U : 4U))
    encoding.is_single = false;
  for (const std::string& name : output.checked_limits) {
    const std::vector<Number>& numbers = find_attribute(attributes, name)->numbers;
    if (name != "valid_max") encoding.least = to_double(as_raw(numbers.front(), output));
    if (name != "valid_min") encoding.most = to_double(as_raw(numbers.back(), output));
  }
  return encoding;
}

}  // namespace ferry::detail
