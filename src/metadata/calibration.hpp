// The pixel sizes and channel names in a microscope's header, and the coordinates that they make.
#pragma once

#include <optional>
#include "core/coordinates.hpp"

namespace ferry::detail {

/// What a header says of one axis.
struct Calibration {
  double first = 0;
  double step = 0;  ///< 0 if it says nothing of that.
  std::string units;
  Strings labels;  ///< In place of numbers.

  [[nodiscard]] bool empty() const { return step == 0 && labels.empty(); }
};

/// Empty unless the step is a usable number.
Calibration spaced_by(double step, std::string units, double first = 0);
/// Empty unless each of `size` channels has a name of its own.
Calibration labelled_by(Strings names, Index size);

/// They are nominal. Their values are worked out when they are read.
std::optional<Coordinates> coordinates_from(const Calibration& calibration, Index size);
/// Whether they come from a calibration, and so tell how far apart the pixels are, but not where the image lies. An
/// attribute says so, which outputs keep.
bool is_nominal(const Coordinates& coordinates);
/// The reverse, for any coordinates. Empty unless they are text, or two or more evenly spaced numbers.
Calibration calibration_of(const Coordinates& coordinates);

/// A unit of length or of time.
struct PhysicalUnit {
  std::string symbol;  ///< As OME spells it.
  double size = 1;     ///< In metres or seconds.
  bool is_time = false;
};

/// By its symbol or its name. CF's `seconds since 2000-01-01` are seconds.
std::optional<PhysicalUnit> physical_unit(std::string_view text);

}  // namespace ferry::detail
