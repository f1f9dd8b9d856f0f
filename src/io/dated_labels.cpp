#include "io/dated_labels.hpp"

#include <cmath>

#include "core/promotion.hpp"
#include "io/references.hpp"

namespace ferry::detail {
namespace {

// It marks such a variable in a file.
constexpr const char* kLabelType = "ferry_labels";

SourcePtr rescaled_labels(const SourcePtr& source, double factor, DType type) {
  return mapped(converted(source, DType::kFloat64), type,
                [factor, type](std::byte* to, const std::byte* from, std::size_t count) {
                  for (std::size_t i = 0; i < count; ++i) {
                    const double value = std::rint(to_double(number_at(from, DType::kFloat64, i)) * factor);
                    std::copy_n(to_element(value, type).value_or(Element{}).bytes.data(), size_of(type),
                                to + (i * size_of(type)));
                  }
                });
}

}  // namespace

Coordinates with_dates(Coordinates labels) {
  Attributes& attributes = labels.attributes;
  set_text(attributes, kLabelType, std::string(name_of(labels.source->info().type)));
  set_text(attributes, "units", text_of(attributes, kLabelUnits));
  set_text(attributes, "calendar", text_of(attributes, kLabelCalendar));
  set_text(attributes, "standard_name", "time");
  set_text(attributes, "axis", "T");
  // CDO does not unpack times, and other readers do. So they are given a longer unit, as in `month*3`.
  if (const Attribute* step = find_attribute(attributes, kLabelStep); step != nullptr && !step->numbers.empty()) {
    const double factor = to_double(step->numbers[0]);
    labels.source = rescaled_labels(labels.source, factor, DType::kInt32);
    attributes.push_back({"scale_factor", {}, {1 / factor}});
  }
  forget_dates(attributes);
  return labels;
}

Coordinates as_labels(Coordinates stored) {
  Attributes& attributes = stored.attributes;
  const auto type = find_dtype(text_of(attributes, kLabelType));
  const std::string units = text_of(attributes, "units");
  // A tool that has rewritten the units has made real times of them.
  const bool are_labels = units.find(" Since ") != std::string::npos || units.find(" as %Y") != std::string::npos;
  if (!type || !stored.source || !are_labels || is_complex(*type)) return stored;
  set_text(attributes, kLabelUnits, units);
  set_text(attributes, kLabelCalendar, text_of(attributes, "calendar"));
  if (const Attribute* scale = find_attribute(attributes, "scale_factor");
      scale != nullptr && !scale->numbers.empty()) {
    const double factor = to_double(scale->numbers[0]);
    stored.source = rescaled_labels(stored.source, factor, *type);
    attributes.push_back({kLabelStep, {}, {std::rint(1 / factor)}});
  }
  erase_attributes(attributes, {kLabelType, "units", "calendar", "standard_name", "axis", "scale_factor"});
  return stored;
}

void forget_dates(Attributes& attributes) { erase_attributes(attributes, {kLabelUnits, kLabelCalendar, kLabelStep}); }

}  // namespace ferry::detail
