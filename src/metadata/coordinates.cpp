#include "metadata/coordinates.hpp"

#include <cmath>
#include "core/calendar.hpp"
#include "core/error.hpp"
#include "io/number_reader.hpp"
#include "metadata/dated_labels.hpp"
#include "metadata/unpack.hpp"

namespace ferry::detail {

Coordinates picked(Coordinates coordinates, const Picks& picks) {
  if (coordinates.source) {
    coordinates.source = selected(coordinates.source, {picks});
    return coordinates;
  }
  const Strings all = std::exchange(coordinates.labels, {});
  for (Index i = 0; i < picks.count; ++i) coordinates.labels.push_back(all[picks.at(i)]);
  return coordinates;
}

// Marks for missing values alone would turn integers into floats, and coordinates have no gaps.
Coordinates unpacked(Coordinates coordinates) {
  if (!coordinates.source) return coordinates;
  const auto is_coding = [](const Attribute& a) {
    return a.name == "scale_factor" || a.name == "add_offset" || a.name == "_Unsigned";
  };
  if (std::ranges::none_of(coordinates.attributes, is_coding)) return coordinates;
  Coordinates coded = coordinates;
  std::erase_if(coded.attributes, std::not_fn(is_coding));
  coordinates.source =
      unpacked(coordinates.source, packing_of({.source = coded.source, .attributes = coded.attributes}));
  std::erase_if(coordinates.attributes, [&](const Attribute& a) {
    return is_coding(a) || a.name == "_FillValue" || a.name == "missing_value" || a.name.starts_with("valid_");
  });
  return coordinates;
}

std::function<std::optional<Instant>(const Number&)> instants_of(const Coordinates& times) {
  const Coordinates plain = unpacked(times);
  return [units = TimeUnits(times.attributes), type = plain.source->info().type,
          packing = packing_of({.source = plain.source, .attributes = plain.attributes})](const Number& value) {
    const bool is_nat = value == Number{Integer{INT64_MIN}};  // NumPy's mark.
    return is_nat || packing.is_missing(to_element(value, type).value_or(Element{})) ? std::nullopt
                                                                                     : units.instant_of(value);
  };
}

SourcePtr field_of(const Coordinates& coordinates, const std::string& dim, const std::string& field) {
  if (!coordinates.source) fail("the coordinates of '{}' are text", dim);
  if (field == "values") return unpacked(coordinates).source;
  try {
    const Coordinates times = as_times(coordinates);
    const SourcePtr values = unpacked(times).source;
    const TimeUnits units(times.attributes);
    return mapped(values, DType::kInt64,
                  [=, type = values->info().type, instant_of = instants_of(times)](std::byte* to, const std::byte* from,
                                                                                   std::size_t count) {
                    for (std::size_t i = 0; i < count; ++i) {
                      const auto instant = instant_of(number_at(from, type, i));
                      if (!instant)
                        fail("'{}' has the coordinate {}, which is no date; leave it out with a slice", dim,
                             to_string(number_at(from, type, i)));
                      reinterpret_cast<Index*>(to)[i] = units.field_of(field, *instant);
                    }
                  });
  } catch (const Error& error) {
    fail("'{}' has no {}: {}", dim, field, error.message());
  }
}

Attributes time_units_in(Attributes attributes) {
  std::erase_if(attributes, [](const Attribute& a) { return a.name != "units" && a.name != "calendar"; });
  return attributes;
}

std::optional<Coordinates> in_time_units_of(const Attributes& like, const Coordinates& times) {
  const auto units_in = [](const Attributes& attributes) -> std::optional<TimeUnits> {
    try {
      return TimeUnits(attributes);
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  const auto is_alike = [&](const char* name) { return text_of(like, name) == text_of(times.attributes, name); };
  if (!times.source || (is_alike("units") && is_alike("calendar"))) return std::nullopt;
  const auto wanted = units_in(like);
  const auto given = units_in(times.attributes);
  if (!wanted || !given) return std::nullopt;
  const bool has_other_calendar = wanted->calendar() != given->calendar();
  const auto is_gregorian = [](const TimeUnits& units) {
    return units.calendar() == Calendar("standard") || units.calendar() == Calendar("proleptic_gregorian");
  };
  if (has_other_calendar && !(is_gregorian(*wanted) && is_gregorian(*given))) return std::nullopt;

  Coordinates result = unpacked(times);
  std::erase_if(result.attributes, [](const Attribute& a) { return a.name == "units" || a.name == "calendar"; });
  std::ranges::copy(time_units_in(like), std::back_inserter(result.attributes));
  if (wanted == given) return result;

  // One walk over them settles the type, and they are converted whenever they are read.
  const auto instant_of = instants_of(times);
  const auto convert = [instant_of, units = *wanted](const Number& value) {
    const auto instant = instant_of(value);
    return instant ? units.value_of(*instant) : Number{double{NAN}};
  };
  const Instant reform = has_other_calendar ? given->period_of("1582-10-15").start : 0;
  bool is_whole = !is_inexact(result.source->info().type);
  const NumberReader values(result.source);
  for (Index i = 0; i < values.size(); ++i) {
    const auto instant = instant_of(values[i]);
    if (has_other_calendar && instant && *instant < reform) return std::nullopt;
    if (!is_whole) continue;
    const Number value = convert(values[i]);
    is_whole = value.index() == 0 && to_element(value, DType::kInt64);
  }
  result.source = with_each_number(result.source, is_whole ? DType::kInt64 : DType::kFloat64, convert);
  std::erase_if(result.attributes, [](const Attribute& a) { return a.texts.empty(); });
  return result;
}

}  // namespace ferry::detail
