// What can be done with the values along a dim.
#pragma once

#include "core/calendar.hpp"
#include "core/coordinates.hpp"
#include "io/selection.hpp"

namespace ferry::detail {

inline Index size_of(const Coordinates& coordinates) {
  return coordinates.source ? coordinates.source->info().shape[0] : std::ssize(coordinates.labels);
}

/// A long double holds every int64.
inline long double exactly(const Number& number) {
  return std::visit([](auto value) { return static_cast<long double>(value); }, number);
}

Coordinates picked(Coordinates coordinates, const Picks& picks);
inline Coordinates reversed(const Coordinates& coordinates) {
  return picked(coordinates, {size_of(coordinates) - 1, -1, size_of(coordinates)});
}
/// As the numbers that they stand for, if they are packed.
Coordinates unpacked(Coordinates coordinates);

/// What each of their unpacked values stands for; nothing if it is missing. Throws unless they are times.
std::function<std::optional<Instant>(const Number&)> instants_of(const Coordinates& times);

/// For `dim.field`: the `values`, or one of kCalendarFields as int64. Throws if they have no such thing.
SourcePtr field_of(const Coordinates& coordinates, const std::string& dim, const std::string& field);

/// Its `units` and `calendar`.
Attributes time_units_in(Attributes attributes);
/// The same times in the units of `like`, as int64 or float64. Nothing unless both are times on one calendar, in
/// different units. The two Gregorian calendars are one from 1582-10-15 on.
std::optional<Coordinates> in_time_units_of(const Attributes& like, const Coordinates& times);

}  // namespace ferry::detail
