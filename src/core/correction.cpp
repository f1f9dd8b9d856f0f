#include "core/correction.hpp"

#include <array>

namespace ferry::detail {
namespace {

struct Described {
  std::string_view subject;
  bool is_for_gpus_only = false;
};

const Described& described(Correction correction) {
  static constexpr std::array<Described, kCorrections> kAll{{
      {"how a GPU casts NaN, infinities and floats out of range to integers", true},
      {"a GPU's hypot at whole-number distances", true},
      {"how it lines up coordinates that are in another order"},
      {"how it reads a netCDF variable that is shorter than its dim"},
      {"how it reads a netCDF variable that has the name of a dim"},
      {"which values 'unpack' takes for missing"},
      {"how it reads floats that are not IEEE's"},
      {"how it reads a virtual dataset with a source in its own file"},
      {"how it casts a constant"},
      {"how a slice's condition treats NaN and infinity"},
      {"how it reads packed and missing values without 'unpack'"},
      {"how it unpacks limits, fill values and large integers"},
      {"the order in which it joins files and lines up coordinates"},
      {"how it joins times that count from different dates"},
      {"how it compares and selects longitudes"},
      {"which times a stack of files has"},
      {"the order of a result's dims"},
      {"what happens to a value that its array's type cannot hold"},
      {"what 'take' does beyond an edge"},
      {"what happens when a loop ends before 'until' holds"},
      {"how a GPU rounds a product that is then added", true},
      {"whether it tests a step's split and halo"},
      {"how it packs an output and marks its missing values"},
      {"how it reads the axes of a microscope's file"},
      {"how it unpacks a TIFF file's no-data value, scale and offset"},
      {"how it finds a Zarr array's chunks and coordinates"},
      {"how it reads an older netCDF-4 file"},
      {"what a 'reduce' starts from after a 'repeat' of 0 rounds"},
  }};
  return kAll.at(static_cast<std::size_t>(correction) - 1);
}

}  // namespace

std::string_view subject_of(Correction correction) { return described(correction).subject; }
bool is_for_gpus_only(Correction correction) { return described(correction).is_for_gpus_only; }

}  // namespace ferry::detail
