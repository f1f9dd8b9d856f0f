#include "metadata/dated_labels.hpp"

#include <cmath>
#include <regex>

#include "core/promotion.hpp"
#include "metadata/references.hpp"

namespace ferry::detail {
namespace {

// It marks such a variable in a file.
constexpr const char* kLabelType = "ferry_labels";

/// The parts of `month*3 Since 1999-01-15 00:00:00`.
struct LabelUnits {
  std::string period;
  Index step = 1;
  std::string epoch;
  Index first_month = 0;  // From the start of the year 0.
  Index first_day = 1;

  [[nodiscard]] bool counts_months() const { return period == "month" || period == "year"; }
};

std::optional<LabelUnits> label_units_in(const std::string& text) {
  if (text.size() > 100 || text.find(" Since ") == std::string::npos) return std::nullopt;
  static const std::regex form(R"((year|month|day|hour|minute|second)(?:s|\*([1-9]\d{0,2})) Since )"
                               R"(((-?\d{1,6})-(\d\d)-(\d\d) \d\d:\d\d:\d\d))");
  std::smatch parts;
  if (!std::regex_match(text, parts, form)) return std::nullopt;
  const auto number = [&](int part) { return parts[part].matched ? std::stoll(parts.str(part)) : 1; };
  return LabelUnits{parts.str(1), number(2), parts.str(3), (number(4) * 12) + number(5) - 1, number(6)};
}

SourcePtr changed_by(const SourcePtr& source, DType type, const std::function<double(double)>& change) {
  return mapped(converted(source, DType::kFloat64), type,
                [change, type](std::byte* to, const std::byte* from, std::size_t count) {
                  for (std::size_t i = 0; i < count; ++i) {
                    const double value = change(to_double(number_at(from, DType::kFloat64, i)));
                    const auto element = to_element(is_inexact(type) ? value : std::rint(value), type);
                    std::copy_n(element.value_or(Element{}).bytes.data(), size_of(type), to + (i * size_of(type)));
                  }
                });
}

// Ferry gives no group a year before 0, but counts from such years.
double day_at(const Calendar& calendar, double months) {
  if (!(std::abs(months) < 1e7)) return NAN;
  const auto whole = static_cast<Index>(std::floor(months));
  const auto start_of = [&](Index month) {
    const auto year = static_cast<Index>(std::floor(static_cast<double>(month) / 12));
    return static_cast<double>(calendar.day_of({year, month - (year * 12) + 1, 1}) - calendar.day_of({1970, 1, 1}));
  };
  return std::lerp(start_of(whole), start_of(whole + 1), months - static_cast<double>(whole));
}

}  // namespace

Index step_of_labels(const Attributes& attributes) {
  return label_units_in(text_of(attributes, kLabelUnits)).value_or(LabelUnits{}).step;
}

Coordinates with_dates(Coordinates labels) {
  Attributes& attributes = labels.attributes;
  const DType type = labels.source->info().type;
  set_text(attributes, kLabelType, std::string(name_of(type)));
  set_text(attributes, "units", text_of(attributes, kLabelUnits));
  set_text(attributes, "calendar", text_of(attributes, kLabelCalendar));
  set_text(attributes, "standard_name", "time");
  set_text(attributes, "axis", "T");
  // CDO does not unpack times, and other readers do. So they are given a longer unit, as in `month*3`.
  if (const auto step = static_cast<double>(step_of_labels(attributes)); step > 1) {
    labels.source = changed_by(labels.source, is_inexact(type) ? DType::kFloat64 : DType::kInt32,
                               [step](double label) { return label * step; });
    attributes.push_back({"scale_factor", {}, {1 / step}});
  }
  forget_dates(attributes);
  return labels;
}

Coordinates as_labels(Coordinates stored) {
  Attributes& attributes = stored.attributes;
  const std::string text = text_of(attributes, "units");
  const auto units = label_units_in(text);
  const auto type = find_dtype(text_of(attributes, kLabelType));
  // CDO keeps the units and the stored numbers, but neither the mark nor the scale. A tool that has rewritten the units
  // has made real times of them.
  const bool is_from_cdo = !type && units && (units->step > 1 || units->counts_months());
  const bool is_marked = type && !is_complex(*type) && (units || text.find(" as %Y") != std::string::npos);
  if (!stored.source || !(is_from_cdo || is_marked)) return stored;
  set_text(attributes, kLabelUnits, text);
  set_text(attributes, kLabelCalendar, text_of(attributes, "calendar"));
  if (units && units->step > 1 && (is_from_cdo || find_attribute(attributes, "scale_factor") != nullptr)) {
    stored.source = changed_by(stored.source, type.value_or(DType::kFloat64),
                               [step = static_cast<double>(units->step)](double value) { return value / step; });
    erase_attributes(attributes, {"scale_factor"});
  }
  erase_attributes(attributes, {kLabelType, "units", "calendar", "standard_name", "axis"});
  return stored;
}

Coordinates as_times(Coordinates labels) {
  if (!labels.source || !has_dates(labels)) return labels;
  const std::string text = text_of(labels.attributes, kLabelUnits);
  const std::string calendar = text_of(labels.attributes, kLabelCalendar);
  const auto times = [&](const std::string& units, const std::function<double(double)>& change) {
    return Coordinates{changed_by(labels.source, DType::kFloat64, change),
                       {{"units", {units}}, {"calendar", {calendar.empty() ? "standard" : calendar}}}};
  };
  const auto units = label_units_in(text);
  if (units && !units->counts_months()) {
    return times(units->period + "s since " + units->epoch,
                 [step = static_cast<double>(units->step)](double label) { return label * step; });
  }
  return times("days since 1970-01-01",
               [units, has_day = text.starts_with("day"), days = Calendar(calendar)](double x) {
                 if (units) {
                   const auto step = static_cast<double>(units->step * (units->period == "year" ? 12 : 1));
                   return day_at(days, static_cast<double>(units->first_month) + (x * step)) +
                          static_cast<double>(units->first_day - 1);
                 }
                 const double month = std::floor(has_day ? x / 100 : x);  // As in 200012.
                 return day_at(days, (std::floor(month / 100) * 12) + std::fmod(month, 100) - 1) +
                        (has_day ? std::fmod(x, 100) - 1 : 0);
               });
}

void forget_dates(Attributes& attributes) { erase_attributes(attributes, {kLabelUnits, kLabelCalendar}); }

}  // namespace ferry::detail
