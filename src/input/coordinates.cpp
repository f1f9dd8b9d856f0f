#include "input/coordinates.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <regex>
#include <utility>
#include "metadata/longitudes.hpp"
#include "metadata/unpack.hpp"

namespace ferry::detail {
namespace {

Packing packing_of(const Coordinates& coordinates) {
  return packing_of(OpenedDataset{.source = coordinates.source, .attributes = coordinates.attributes});
}

bool looks_widened(const std::vector<long double>& values) {
  return std::ranges::all_of(values,
                             [](long double value) { return std::isnan(value) || value == static_cast<float>(value); });
}

// How far storing may have moved a value. A float64 may come from another formula, whose error grows with the length.
// It may also have been a float32 before, if it fits one and the values that it is compared with do not.
// A longitude below 0 may have been stored a turn further east, if it is of a box across the seam.
long double rounding_of(const Coordinates& coordinates, const std::vector<long double>& values,
                        const std::vector<long double>& others, bool are_longitudes) {
  const DType type = unpacked(coordinates).source->info().type;
  if (!is_inexact(type)) return 0;
  long double largest = 0;
  bool is_whole = true;
  for (const long double value : values) {
    if (!std::isfinite(value)) continue;
    largest = std::max({largest, std::abs(value), are_longitudes && value < 0 ? value + kTurn : 0});
    is_whole = is_whole && value == std::floor(value);
  }
  long double relative = std::max(0x1p-43L, 0x1p-51L * static_cast<long double>(values.size()));
  if (type == DType::kFloat32 || (!is_whole && looks_widened(values) && !looks_widened(others)))
    relative = values.size() == 1 ? 0x1p-24L : 0x1p-21L;
  if (type == DType::kFloat16) relative = 0x1p-10L;
  return (relative * largest) +
         (is_inexact(coordinates.source->info().type) ? 0 : std::abs(packing_of(coordinates).scale));
}

std::string shown(const std::string& label) { return "'" + label + "'"; }
std::string shown(long double value) {
  return value == std::floor(value) ? fmt::format("{:.19g}", value) : fmt::to_string(static_cast<double>(value));
}

// NaN goes last, and equal values keep their order.
template <class Value>
Shape sorting_order(const std::vector<Value>& values) {
  Shape order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index a, Index b) {
    if constexpr (std::is_floating_point_v<Value>) {
      if (std::isnan(values[b])) return !std::isnan(values[a]);
    }
    return values[a] < values[b];
  });
  return order;
}

template <class Value, class Equal>
Match match_values(const std::vector<Value>& first, const std::vector<Value>& other, Equal equal) {
  const Index size = std::ssize(first);
  const auto [a, b] = std::ranges::mismatch(first, other, equal);
  if (a == first.end()) return {Match::Kind::kSame};
  if (std::equal(first.begin(), first.end(), other.rbegin(), equal))
    return {Match::Kind::kReordered, {size - 1, -1, size}, {}, {Correction::kCoordinateOrder}};
  const Shape to = sorting_order(first);
  const Shape from = sorting_order(other);
  Picks order{0, 1, size, Shape(first.size())};
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (!equal(first[to[i]], other[from[i]]))
      return {.difference = fmt::format("{} and {} at index {}", shown(*a), shown(*b), a - first.begin())};
    order.list[to[i]] = from[i];
  }
  return {Match::Kind::kReordered, order, {}, {Correction::kCoordinateOrder}};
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
  std::vector<long double> a = values_of(first);
  std::vector<long double> b = values_of(other);
  long double tolerance = std::max(rounding_of(first, a, b, may_turn), rounding_of(other, b, a, may_turn));
  // It is never so much that a value could be its neighbour, or a cell's edge its centre.
  const Shape order = sorting_order(a);
  for (std::size_t i = 1; i < order.size(); ++i) {
    if (const long double gap = a[order[i]] - a[order[i - 1]]; gap > 0) tolerance = std::min(tolerance, 0.4L * gap);
  }
  const auto equal = [&](long double x, long double y) {
    return x == y || std::abs(x - y) <= tolerance || (std::isnan(x) && std::isnan(y));
  };
  Match plain = match_values(a, b, equal);
  if (plain.kind != Match::Kind::kDifferent || !may_turn) return plain;
  const long double west = a[order[0]] - (2 * tolerance);
  for (auto* values : {&a, &b}) {
    for (long double& value : *values) value = east_of(west, value);
  }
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

std::vector<long double> values_of(const Coordinates& coordinates) {
  const SourcePtr source = unpacked(coordinates).source;
  const Bytes data = read_all(*source);
  std::vector<long double> values(static_cast<std::size_t>(size_of(coordinates)));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = exactly(number_at(data.data(), source->info().type, i));
  return values;
}

}  // namespace ferry::detail
