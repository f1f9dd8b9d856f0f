// The labels of groups of times, such as the months 1 to 12, stored so that CDO reads them as dates.
//
// CDO takes the dates of a dim only from the variable of that dim's name, which is also where xarray finds its labels.
// So that variable holds the labels, with units such as `months Since 1999-12-15` in which they are the right dates.
// CDO and UDUNITS ignore the capital, and xarray decodes only what has a small `since`.
#pragma once

#include "metadata/coordinates.hpp"

namespace ferry::detail {

/// Within ferry such labels are plain numbers, and these attributes keep what makes them dates.
inline constexpr const char* kLabelUnits = "ferry_label_units";
inline constexpr const char* kLabelCalendar = "ferry_label_calendar";

inline bool has_dates(const Coordinates& labels) { return find_attribute(labels.attributes, kLabelUnits) != nullptr; }

/// Whether equal labels stand for the same dates in both, or for none.
inline bool are_dated_alike(const Coordinates& a, const Coordinates& b) {
  const auto agrees = [&](const char* name) { return text_of(a.attributes, name) == text_of(b.attributes, name); };
  const auto calendar_of = [](const Coordinates& labels) {
    return Calendar(text_of(labels.attributes, kLabelCalendar));
  };
  return agrees(kLabelUnits) && (agrees(kLabelCalendar) || calendar_of(a) == calendar_of(b));
}

/// How many of their periods lie between two labels. If that is not one, a file has the labels packed.
Index step_of_labels(const Attributes& attributes);

/// As a file's time axis.
Coordinates with_dates(Coordinates labels);
/// Undoes that. Other coordinates stay as they are.
Coordinates as_labels(Coordinates stored);
/// The dates that they stand for, in CF's usual units. Other coordinates stay as they are.
Coordinates as_times(Coordinates labels);
void forget_dates(Attributes& attributes);

}  // namespace ferry::detail
