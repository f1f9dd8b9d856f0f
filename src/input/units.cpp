#include "input/units.hpp"

#include <algorithm>
#include <numbers>
#include <set>

#include "io/conversion.hpp"

namespace ferry::detail {
namespace {

enum class Angle { kNone, kDegrees, kRadians };

Angle angle_of(const std::string& units) {
  static const std::set<std::string> degrees{
      "deg",           "degs",         "degree",    "degrees",  "°",        "arcdeg",  "arc_degree",   "angular_degree",
      "degrees_north", "degree_north", "degrees_n", "degree_n", "degreesn", "degreen", "degrees_east", "degree_east",
      "degrees_e",     "degree_e",     "degreese",  "degreee"};
  static const std::set<std::string> radians{"rad", "rads", "radian", "radians"};
  const std::string lower = lower_case(units);
  return degrees.contains(lower) ? Angle::kDegrees : radians.contains(lower) ? Angle::kRadians : Angle::kNone;
}

template <class Real>
SourcePtr scaled(const SourcePtr& source, double factor) {
  Conversion conversion = Conversion::cast(dtype_of<Real>(), DType::kFloat64);
  conversion.add(Conversion::Step::kMultiply);
  conversion.factor = factor;
  conversion.add_cast(dtype_of<Real>());
  return mapped(converted(source, dtype_of<Real>()), conversion,
                [factor](std::byte* to, const std::byte* from, std::size_t count) {
                  const auto* first = reinterpret_cast<const Real*>(from);
                  std::transform(first, first + count, reinterpret_cast<Real*>(to),
                                 [&](Real value) { return static_cast<Real>(value * factor); });
                });
}

}  // namespace

void convert_units(OpenedDataset& dataset, const std::string& wanted) {
  const Attribute* attribute = find_attribute(dataset.attributes, "units");
  if ((attribute != nullptr && attribute->texts.empty()) ||
      std::ranges::count(dataset.unreadable_attributes, "units") > 0)
    fail("its attribute 'units' is no text, and the job needs '{}'", wanted);
  const std::string stated(trim(text_of(dataset.attributes, "units")));
  if (!stated.empty() && stated != wanted) {
    const Angle from = angle_of(stated);
    const Angle to = angle_of(wanted);
    const DatasetInfo& info = dataset.source->info();
    if (from == Angle::kNone || to == Angle::kNone || kind_of(info.type) == Kind::kComplex || !info.record.empty())
      fail("it has the units '{}', and the job needs '{}'; ferry converts only between degrees and radians", stated,
           wanted);
    const double factor = to == Angle::kDegrees ? 180 / std::numbers::pi : std::numbers::pi / 180;
    if (from != to)
      dataset.source = (info.type == DType::kFloat32 ? scaled<float> : scaled<double>)(dataset.source, factor);
  }
  std::erase_if(dataset.attributes, [](const Attribute& a) { return a.name == "units"; });
  dataset.attributes.push_back({"units", {wanted}});
}

}  // namespace ferry::detail
