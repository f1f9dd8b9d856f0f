#include "input/coordinates.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <regex>
#include <utility>
#include "core/error.hpp"
#include "metadata/longitudes.hpp"
#include "metadata/unpack.hpp"

namespace ferry::detail {
namespace {

Packing packing_of(const Coordinates& coordinates) {
  return packing_of(OpenedDataset{.source = coordinates.source, .attributes = coordinates.attributes});
}

/// The values of one of two axes that are compared.
struct ComparedValues {
  NumberReader numbers;
  std::optional<long double> west;  // If they are compared as meridians, east of that.

  [[nodiscard]] Index size() const { return numbers.size(); }
  long double operator[](Index i) const { return west ? east_of(*west, exactly(numbers[i])) : exactly(numbers[i]); }
};

// The largest size of a finite value, or of one below 0 once it is a turn further east.
long double largest_meridian(const NumberReader& values) {
  long double largest = 0;
  for (Index i = 0; i < values.size(); ++i) {
    const long double value = exactly(values[i]);
    if (std::isfinite(value)) largest = std::max({largest, std::abs(value), value < 0 ? value + kTurn : 0});
  }
  return largest;
}

// How far storing may have moved a value. A float64 may come from another formula, whose error grows with the length.
// It may also have been a float32 before, if it fits one and the values that it is compared with do not.
// A longitude below 0 may have been stored a turn further east, if it is of a box across the seam.
long double rounding_of(const Coordinates& coordinates, const ValueSummary& values, const ValueSummary& others,
                        bool are_longitudes) {
  const DType type = unpacked(coordinates).source->info().type;
  if (!is_inexact(type)) return 0;
  const long double largest = are_longitudes ? largest_meridian(values_of(coordinates)) : values.largest_size;
  long double relative = std::max(0x1p-43L, 0x1p-51L * static_cast<long double>(size_of(coordinates)));
  if (type == DType::kFloat32 || (!values.is_whole && values.fits_float32 && !others.fits_float32))
    relative = size_of(coordinates) == 1 ? 0x1p-24L : 0x1p-21L;
  if (type == DType::kFloat16) relative = 0x1p-10L;
  return (relative * largest) +
         (is_inexact(coordinates.source->info().type) ? 0 : std::abs(packing_of(coordinates).scale));
}

std::string shown(const std::string& label) { return "'" + label + "'"; }
std::string shown(long double value) {
  return value == std::floor(value) ? fmt::format("{:.19g}", value) : fmt::to_string(static_cast<double>(value));
}

// NaN goes last, and equal values keep their order.
template <class Values>
Shape sorting_order(Values& values) {
  constexpr bool kAreNumbers = std::is_same_v<Values, ComparedValues>;
  if constexpr (kAreNumbers) values.numbers.hold_all();
  Shape order(static_cast<std::size_t>(values.size()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index a, Index b) {
    const auto& first = values[a];
    const auto& second = values[b];
    if constexpr (kAreNumbers) {
      if (std::isnan(second)) return !std::isnan(first);
    }
    return first < second;
  });
  return order;
}

// Only values that may be in some further order, since they are not both monotonic, are held and sorted.
template <class Values, class Equal>
Match match_values(Values& first, Values& other, Equal equal, bool are_monotonic = false) {
  const auto size = static_cast<Index>(first.size());
  Index odd = 0;
  while (odd < size && equal(first[odd], other[odd])) ++odd;
  if (odd == size) return {Match::Kind::kSame};
  Match different{.difference = fmt::format("{} and {} at index {}", shown(first[odd]), shown(other[odd]), odd)};
  Index mirrored = 0;
  while (mirrored < size && equal(first[mirrored], other[size - 1 - mirrored])) ++mirrored;
  if (mirrored == size) return {Match::Kind::kReordered, {size - 1, -1, size}, {}, {Correction::kCoordinateOrder}};
  if (are_monotonic) return different;
  const Shape to = sorting_order(first);
  const Shape from = sorting_order(other);
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (!equal(first[to[i]], other[from[i]])) return different;
  }
  Picks order{0, 1, size, Shape(to.size())};
  for (std::size_t i = 0; i < to.size(); ++i) order.list[to[i]] = from[i];
  return {Match::Kind::kReordered, std::move(order), {}, {Correction::kCoordinateOrder}};
}

long double least_gap_in(ComparedValues& values, const ValueSummary& summary) {
  if (summary.rises || summary.falls) return summary.least_step;
  ValueSummary sorted;
  for (const Index i : sorting_order(values)) sorted.add(values[i]);
  return sorted.least_step;
}

bool are_stored_alike(const Coordinates& a, const Coordinates& b) {
  if (a.source->info().type != b.source->info().type || packing_of(a).coding != packing_of(b).coding) return false;
  constexpr Index kAtOnce = Index{1} << 18U;
  for (Index first = 0; a.source != b.source && first < size_of(a); first += kAtOnce) {
    const Picks part{first, 1, std::min(kAtOnce, size_of(a) - first)};
    const Bytes x = read_all(*selected(a.source, {part}));
    if (!std::ranges::equal(x.span(), read_all(*selected(b.source, {part})).span())) return false;
  }
  return true;
}

// CF allows degrees_north, degree_N and degreesN, and has two names for three of its calendars.
std::string plain_spelling(const std::string& text) {
  static const std::map<std::string, std::string> calendars{
      {"gregorian", "standard"}, {"365_day", "noleap"}, {"366_day", "all_leap"}};
  const std::string lower = lower_case(trim(text));
  static const std::regex angle("degrees?[_ ]?(n|north|e|east)?");
  if (std::regex_match(lower, angle)) return "degrees";
  for (const std::string_view midnight : {" 00:00:00.0", " 00:00:00", "t00:00:00", " 00:00"}) {
    if (lower.ends_with(midnight)) return std::string(trim(text).substr(0, lower.size() - midnight.size()));
  }
  return calendars.contains(lower) ? calendars.at(lower) : std::string(trim(text));
}

// UDUNITS has these for the units that coordinates usually have.
std::string usual_name(const std::string& spelling) {
  static const std::map<std::string, std::string> names = [] {
    std::map<std::string, std::string> all;
    for (const char* list :
         {"m meter metre", "km kilometer kilometre", "cm centimeter centimetre", "mm millimeter millimetre",
          "um µm μm micron micrometer micrometre", "nm nanometer nanometre", "Pa pascal",
          "hPa hectopascal mb mbar millibar", "dbar decibar", "s sec second", "ms millisecond", "min minute",
          "h hr hour", "d day", "K kelvin", "Hz hertz", "eV electronvolt", "rad radian", "degrees deg °"}) {
      const Strings words = split(list, " ");
      for (const std::string& word : words) all[word] = words[0];
    }
    return all;
  }();
  if (names.contains(spelling)) return names.at(spelling);
  std::string word = lower_case(spelling);
  if (word.ends_with('s')) word.pop_back();
  return word.size() > 2 && names.contains(word) ? names.at(word) : spelling;  // Symbols have a case, and no plural.
}

Match match_numbers(const Coordinates& first, const Coordinates& other, bool may_turn) {
  if (are_stored_alike(first, other)) return {Match::Kind::kSame};
  ComparedValues a{values_of(first)};
  ComparedValues b{values_of(other)};
  const ValueSummary of_a = summary_of(a.numbers);
  const ValueSummary of_b = summary_of(b.numbers);
  // It is never so much that a value could be its neighbour, or a cell's edge its centre.
  const long double tolerance =
      std::min(std::max(rounding_of(first, of_a, of_b, may_turn), rounding_of(other, of_b, of_a, may_turn)),
               0.4L * least_gap_in(a, of_a));
  const auto equal = [&](long double x, long double y) {
    return x == y || std::abs(x - y) <= tolerance || (std::isnan(x) && std::isnan(y));
  };
  Match plain = match_values(a, b, equal, (of_a.rises || of_a.falls) && (of_b.rises || of_b.falls));
  if (plain.kind != Match::Kind::kDifferent || !may_turn || !std::isfinite(of_a.least)) return plain;
  a.west = b.west = of_a.least - (2 * tolerance);
  Match turned = match_values(a, b, equal);
  turned.corrections = {Correction::kLongitudes};
  return turned.kind == Match::Kind::kDifferent ? plain : turned;
}

}  // namespace

Match match(const Coordinates& first, const Coordinates& other, const std::string& dim, bool by_position) {
  if (size_of(first) != size_of(other))
    return {.difference = fmt::format("{} and {} values", size_of(first), size_of(other))};
  if (!first.source != !other.source) return {.difference = "text in just one of them"};
  if (!first.source) return match_values(first.labels, other.labels, std::equal_to());
  const Coordinates alike = in_time_units_of(first.attributes, other).value_or(other);
  if (std::string units = unit_difference(first, alike); !units.empty()) return {.difference = std::move(units)};
  Match found = match_numbers(first, alike, !by_position && is_longitude(first, dim) && is_longitude(other, dim));
  const char* respelt = is_time(first) ? "calendar" : "units";
  if (found.kind == Match::Kind::kReordered &&
      plain_spelling(text_of(first.attributes, respelt)) != plain_spelling(text_of(other.attributes, respelt)))
    found.corrections.insert(Correction::kJoinOrder);
  return found;
}

std::string unit_difference(const Coordinates& a, const Coordinates& b) {
  const auto stated = [](const Coordinates& coordinates, const std::string& name) {
    const std::string text = text_of(coordinates.attributes, name);
    return name == "calendar" && trim(text).empty() && is_time(coordinates) ? "standard" : text;  // CF's default.
  };
  for (const auto& [name, noun] : {std::pair{"units", "units"}, {"calendar", "calendars"}}) {
    const std::string first = stated(a, name);
    const std::string second = stated(b, name);
    if (first != second && !trim(first).empty() && !trim(second).empty() &&
        usual_name(plain_spelling(first)) != usual_name(plain_spelling(second)))
      return fmt::format("the {} '{}' and '{}'", noun, first, second);
  }
  return {};
}

bool is_time(const Coordinates& coordinates) {
  return lower_case(text_of(coordinates.attributes, "units")).find(" since ") != std::string::npos;
}

bool is_time_axis(const Coordinates& coordinates, const std::string& dim) {
  return is_time(coordinates) || lower_case(dim) == "time" || text_of(coordinates.attributes, "axis") == "T" ||
         text_of(coordinates.attributes, "standard_name") == "time";
}

NumberReader values_of(const Coordinates& coordinates) { return NumberReader(unpacked(coordinates).source); }

void ValueSummary::add(long double value) {
  if (last_) {
    rises = rises && value >= *last_;
    falls = falls && value <= *last_;
    if (const long double step = std::abs(value - *last_); step > 0) least_step = std::min(least_step, step);
  }
  last_ = value;
  has_nan = has_nan || std::isnan(value);
  if (std::isnan(value)) return;
  least = std::min(least, value);
  most = std::max(most, value);
  fits_float32 = fits_float32 && value == static_cast<float>(value);
  if (std::isinf(value)) return;
  largest_size = std::max(largest_size, std::abs(value));
  is_whole = is_whole && value == std::floor(value);
}

ValueSummary summary_of(const NumberReader& values) {
  ValueSummary summary;
  for (Index i = 0; i < values.size(); ++i) summary.add(exactly(values[i]));
  return summary;
}

}  // namespace ferry::detail
