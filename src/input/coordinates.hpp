// Comparing the coordinates of axes that are to be one dim.
#pragma once

#include <cmath>

#include "core/correction.hpp"
#include "formats/output.hpp"
#include "io/number_reader.hpp"
#include "io/selection.hpp"
#include "metadata/coordinates.hpp"

namespace ferry::detail {

/// How one axis's coordinates stand to another's.
struct Match {
  enum class Kind { kSame, kReordered, kDifferent };
  Kind kind = Kind::kDifferent;
  Picks order;              ///< If they are reordered: what to take of the other axis to get the first one's order.
  std::string difference;   ///< If they differ: how, as in `10 and 20 at index 0`.
  Corrections corrections;  ///< Those that concern a job which acts on it.
};

/// Numbers are the same if they differ only by rounding, by packing or by their units of time. Longitudes may differ by
/// whole turns too, unless the job lines them up `by_position`.
Match match(const Coordinates& first, const Coordinates& other, const std::string& dim, bool by_position);
/// How their units or calendars differ, as in `the units 'Pa' and 'hPa'`. Empty if they are only spelt differently.
std::string unit_difference(const Coordinates& a, const Coordinates& b);
/// Whether its units are CF's for times.
bool is_time(const Coordinates& coordinates);
/// The same, or whether its attributes or its dim's name say that it is time.
bool is_time_axis(const Coordinates& coordinates, const std::string& dim);

/// Unpacked.
NumberReader values_of(const Coordinates& coordinates);

/// What one walk over some coordinates finds.
struct ValueSummary {
  long double least = HUGE_VALL;  ///< This and the next leave out NaN.
  long double most = -HUGE_VALL;
  long double largest_size = 0;        ///< Of the finite ones.
  long double least_step = HUGE_VALL;  ///< Between neighbours that differ.
  bool rises = true;                   ///< Or stays, and has no NaN beside another value.
  bool falls = true;
  bool is_whole = true;  ///< The finite ones.
  bool has_nan = false;
  bool fits_float32 = true;

  void add(long double value);

 private:
  std::optional<long double> last_;
};
ValueSummary summary_of(const NumberReader& values);

}  // namespace ferry::detail
