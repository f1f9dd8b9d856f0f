#pragma once

#include <string>
#include <vector>

#include "core/attribute.hpp"
#include "core/correction.hpp"
#include "io/source.hpp"
#include "metadata/calibration.hpp"
#include "system/file.hpp"

namespace ferry::detail {

/// What an axis's dimension scale says. A dataset that is itself a scale has no coordinates but its own.
struct Scale {
  std::string name;         ///< Empty if the axis has none.
  std::string coordinates;  ///< The path of a dataset in the same file; empty for a netCDF dimension without one.
  bool is_unlimited = false;
  Calibration calibration;  ///< In place of coordinates.
  bool is_implied = false;  ///< Whether its name is a microscope's, which no user has chosen.
};

/// The field that gives the values of a dataset with an `own_packing`, as floats with NaN for those that are missing.
inline constexpr const char* kUnpackedField = "#unpacked";

/// What that field has made of some of a dataset's bands.
struct AppliedPacking {
  double scale = 1;
  double offset = 0;
  std::vector<Number> marks;
};

struct OpenedDataset {
  SourcePtr source;
  std::vector<fs::path> files;             ///< Every file that its data or its path is in.
  fs::path home;                           ///< The file that it is in, after any external link.
  Attributes attributes;                   ///< Without those that tie it to its scales.
  Strings unreadable_attributes;           ///< The names of those that hold neither strings nor real numbers.
  std::vector<Scale> scales;               ///< For each axis.
  std::vector<fs::path> describing_files;  ///< Further files that say what its axes are.
  Strings warnings;
  Corrections corrections;
  std::string set;  ///< If any of several files gives all of it, what is the same whichever is opened.
  /// In words, a packing that CF's attributes cannot state, and that only its format applies.
  std::string own_packing;
  std::vector<AppliedPacking> applied;  ///< The parts of that.

  // Of a netCDF variable.
  std::optional<Element> default_fill;  ///< What stands where nothing was written, if it has no _FillValue.
  Element pad;                          ///< What fills it up to the length of an unlimited dim.
  std::string padding;                  ///< In words, if it is shorter than an unlimited dim.
};

}  // namespace ferry::detail
