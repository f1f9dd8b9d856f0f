#include "run/time_axis.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/checked.hpp"
#include "core/error.hpp"
#include "input/auxiliaries.hpp"
#include "input/coordinates.hpp"
#include "metadata/dated_labels.hpp"
#include "metadata/references.hpp"

namespace ferry::detail {
namespace {

constexpr Index kMostGroupedTimes = Index{1} << 22U;
constexpr Integer kSecondLength = 1'000'000'000;
constexpr Integer kDayLength = 86400 * kSecondLength;
// The longest that a group may be, in the units of its finest field, and how many first dates are tried.
constexpr Index kLongestStep = 120;
constexpr std::size_t kMostFirstDates = 400;

Integer floor_quotient(Integer a, Integer b) { return (a / b) - (a % b < 0 ? 1 : 0); }

/// Numbers the years, months, days, hours, minutes or seconds of a calendar.
class Periods {
 public:
  Periods(const TimeUnits& units, const Strings& fields) : units_(units) {
    for (const auto& [field, name, seconds] : {std::tuple{"month", "month", 0},
                                               {"dayofyear", "day", 86400},
                                               {"day", "day", 86400},
                                               {"hour", "hour", 3600},
                                               {"minute", "minute", 60},
                                               {"second", "second", 1},
                                               {"values", "second", 1}}) {
      if (std::ranges::count(fields, field) == 0) continue;
      name_ = name;
      length_ = seconds * kSecondLength;
    }
  }

  [[nodiscard]] Index number_of(Instant instant) const {
    if (length_ > 0) return static_cast<Index>(floor_quotient(instant, length_));
    return static_cast<Index>(floor_quotient(month_of(instant), months()));
  }
  [[nodiscard]] Instant start_of(Index number) const {
    return length_ > 0 ? number * length_ : start_of_month(number * months());
  }
  /// Well within it, so that a reader whose months all have one length still finds the right one.
  [[nodiscard]] Instant date_of(Index number) const {
    if (length_ > 0) return start_of(number) + (length_ == kDayLength ? kDayLength / 2 : 0);
    return months() == 1 ? start_of_month(number) + (14 * kDayLength) : start_of_month((number * 12) + 6);
  }

  /// In which 0 is the date of the period `origin`, and 1 is `step` periods later.
  [[nodiscard]] std::string units_from(Index origin, Index step) const {
    const auto year = static_cast<Index>(floor_quotient(origin, 12));
    const std::string epoch = length_ > 0     ? units_.text_of(date_of(origin))
                              : months() == 1 ? fmt::format("{:04}-{:02}-15 00:00:00", year, origin - (year * 12) + 1)
                                              : fmt::format("{:04}-07-01 00:00:00", origin);
    return fmt::format("{}{} Since {}", name_, step == 1 ? "s" : fmt::format("*{}", step), epoch);
  }

  /// As CDO counts: whole months from the origin, and then a part of the month that it has reached.
  [[nodiscard]] double periods_from(Index origin, Instant instant) const {
    if (length_ > 0) return static_cast<double>(instant - date_of(origin)) / static_cast<double>(length_);
    const Index first = months() == 1 ? origin : (origin * 12) + 6;
    const Integer into_month = months() == 1 ? 14 * kDayLength : 0;
    Index month = month_of(instant - into_month);
    if (month < first && instant - into_month > start_of_month(month)) ++month;
    const double part = static_cast<double>(instant - into_month - start_of_month(month)) /
                        static_cast<double>(start_of_month(month + 1) - start_of_month(month));
    return (static_cast<double>(month - first) + part) / static_cast<double>(months());
  }

 private:
  [[nodiscard]] Index months() const { return name_ == "year" ? 12 : 1; }
  [[nodiscard]] Index month_of(Instant instant) const {
    return (units_.field_of("year", instant) * 12) + units_.field_of("month", instant) - 1;
  }
  [[nodiscard]] Instant start_of_month(Index month) const {
    const auto year = static_cast<Index>(floor_quotient(month, 12));
    return units_.calendar().day_of({year, month - (year * 12) + 1, 1}) * kDayLength;
  }

  const TimeUnits& units_;
  std::string name_ = "year";
  Integer length_ = 0;  // Of one that is not counted in months.
};

class GroupedTimes {
 public:
  GroupedTimes(const Coordinates& labels, const MadeDim& made, const Coordinates& times, const SourcePtr& bounds)
      : units_(times.attributes),
        periods_(units_, made.fields),
        fields_(made.fields),
        labels_(numbers_of(*labels.source)),
        groups_(labels_.size()) {
    const NumberReader values = values_of(times);
    const NumberReader positions(made.groups);
    const NumberReader ends(bounds ? bounds : constant({{0}}, {}));
    const auto instant_of = instants_of(times);
    const bool are_fields = std::ranges::count(fields_, "values") == 0;
    for (Index i = 0; i < values.size(); ++i) {
      const auto position = static_cast<Index>(to_double(positions[i]));
      const auto instant = instant_of(values[i]);
      if (position < 0 || !instant) continue;
      const Index period = periods_.number_of(*instant);
      const auto one = bounds ? units_.instant_of(ends[2 * i]) : std::nullopt;
      const auto other = bounds ? units_.instant_of(ends[(2 * i) + 1]) : std::nullopt;
      const Instant start = one && other ? std::min(*one, *other) : periods_.start_of(period);
      const Instant end = one && other ? std::max(*one, *other) : periods_.start_of(period + 1);
      Group& group = groups_[position];
      if (!group.first) group = {instant, *instant, start, end};
      group = {std::min(*group.first, *instant), std::max(group.last, *instant), std::min(group.start, start),
               std::max(group.end, end)};
      if (are_fields) group_by_fields_[fields_at(*instant)] = position;
      if (position == 0) first_periods_.insert(period);
      if (first_periods_.size() > kMostFirstDates) first_periods_.erase(std::prev(first_periods_.end()));
    }
  }

  std::optional<TimeAxis> axis(const Attributes& attributes, bool is_climatology) const {
    if (groups_.empty() || std::ranges::any_of(groups_, [](const Group& group) { return !group.first; }))
      return std::nullopt;
    TimeAxis axis{.is_climatology = is_climatology || overlap()};
    const auto rule = find_rule();
    std::vector<Number> dates;
    std::vector<Number> bounds;
    std::vector<Number> label_bounds;
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      const Group& group = groups_[i];
      Instant date = axis.is_climatology ? checked(group.first) : group.start + ((group.end - group.start) / 2);
      if (rule && axis.is_climatology) date = periods_.date_of(rule->period_of(labels_[i]));
      dates.push_back(units_.value_of(date));
      for (const Instant end : {group.start, group.end}) {
        bounds.push_back(units_.value_of(end));
        if (rule) label_bounds.emplace_back(periods_.periods_from(rule->origin, end));
      }
    }
    const Index count = std::ssize(groups_);
    axis.dates = {in_memory({{count}, DType::kFloat64}, dates), time_units_in(attributes)};
    axis.bounds = in_memory({{count, 2}, DType::kFloat64}, bounds);
    if (rule) axis.label_bounds = in_memory({{count, 2}, DType::kFloat64}, label_bounds);
    const std::string units = rule ? periods_.units_from(rule->origin, rule->step) : units_of_digits();
    if (units.empty()) return axis;
    const std::string calendar = text_of(attributes, "calendar");
    axis.for_labels = {{kLabelUnits, {units}}, {kLabelCalendar, {calendar.empty() ? "standard" : calendar}}};
    return axis;
  }

 private:
  struct Group {
    std::optional<Instant> first;
    Instant last = 0;
    Instant start = 0;  // Of the first one's cell.
    Instant end = 0;
  };

  /// Which period each label stands for.
  struct Rule {
    Index origin;
    Index step;

    [[nodiscard]] Index period_of(const Number& label) const {
      return origin + (step * static_cast<Index>(to_double(label)));
    }
  };

  [[nodiscard]] Shape fields_at(Instant instant) const {
    Shape values;
    for (const std::string& field : fields_) values.push_back(units_.field_of(field, instant));
    return values;
  }

  [[nodiscard]] bool overlap() const {
    std::vector<Group> sorted = groups_;
    std::ranges::sort(sorted, {}, &Group::first);
    return std::ranges::adjacent_find(sorted, [](const Group& a, const Group& b) { return a.last > *b.first; }) !=
           sorted.end();
  }

  // A rule holds if each label's date would itself get that label.
  [[nodiscard]] bool holds(const Rule& rule) const try {
    for (std::size_t i = 0; i < labels_.size(); ++i) {
      const double label = to_double(labels_[i]);
      const auto step = static_cast<double>(rule.step);
      const auto group = group_by_fields_.find(fields_at(periods_.date_of(rule.period_of(labels_[i]))));
      if (group == group_by_fields_.end() || group->second != static_cast<Index>(i) ||
          label * step * (1 / step) != label)
        return false;
    }
    return true;
  } catch (const Error&) {
    return false;  // The calendar has no such date.
  }

  [[nodiscard]] std::optional<Rule> find_rule() const {
    const auto is_small = [](const Number& label) { return to_integer(label) && std::abs(to_double(label)) < 1e7; };
    if (group_by_fields_.empty() || !std::ranges::all_of(labels_, is_small)) return std::nullopt;
    for (Index step = 1; step <= kLongestStep; ++step) {
      for (const Index first : first_periods_) {
        const Rule rule{first - (step * static_cast<Index>(to_double(labels_[0]))), step};
        // Readers take only years of a few digits, and not all of them one before 0.
        const double year =
            static_cast<double>(first - rule.origin) /
            std::max(1.0, static_cast<double>(periods_.number_of(checked(groups_[0].first) + (366 * kDayLength)) -
                                              periods_.number_of(checked(groups_[0].first))));
        if (year <= static_cast<double>(units_.field_of("year", checked(groups_[0].first)) + 2) && holds(rule))
          return rule;
      }
    }
    return std::nullopt;
  }

  // CDO has units of its own for labels such as 200012 and 20001231.
  [[nodiscard]] std::string units_of_digits() const {
    const auto are_all = [&](const Strings& fields) {
      for (std::size_t i = 0; i < labels_.size(); ++i) {
        for (const Instant instant : {*groups_[i].first, groups_[i].last}) {
          Index digits = 0;
          for (const std::string& field : fields) digits = (digits * 100) + units_.field_of(field, instant);
          if (static_cast<double>(digits) != to_double(labels_[i])) return false;
        }
      }
      return true;
    };
    return are_all({"year", "month"})          ? "month as %Y%m.%f"
           : are_all({"year", "month", "day"}) ? "day as %Y%m%d.%f"
                                               : "";
  }

  TimeUnits units_;
  Periods periods_;
  Strings fields_;
  std::vector<Number> labels_;
  std::vector<Group> groups_;
  std::map<Shape, Index> group_by_fields_;
  std::set<Index> first_periods_;  // The earliest in which the first group has times.
};

}  // namespace

std::optional<TimeAxis> time_axis_of(const Coordinates& labels, const MadeDim& made, const Coordinates& times,
                                     const SourcePtr& bounds, bool is_climatology) try {
  const Coordinates dates = as_times(times);
  if (!labels.source || !dates.source || !is_time(dates) || size_of(dates) > kMostGroupedTimes) return std::nullopt;
  const SourcePtr ends = as_times({bounds, times.attributes}).source;
  return GroupedTimes(labels, made, dates, ends).axis(dates.attributes, is_climatology);
} catch (const Error&) {
  return std::nullopt;  // Their calendar has no dates.
}

SourcePtr bounds_of_blocks(const SourcePtr& bounds, Index length, Index count, bool is_falling) {
  const NumberReader ends(bounds);
  const auto each = std::ssize(bounds->info().shape);  // Coordinates serve as bounds without a width.
  std::pair<double, double> range;
  return tabulated({{count, 2}, DType::kFloat64}, [&](Index i) {
    const Index first = i / 2 * length * each;
    const Index last = first + ((length - 1) * each);
    if (i % 2 == 0) {
      range = std::minmax({to_double(ends[first]), to_double(ends[first + each - 1]), to_double(ends[last]),
                           to_double(ends[last + each - 1])});
    }
    return (i % 2 == 0) == is_falling ? range.second : range.first;
  });
}

}  // namespace ferry::detail
