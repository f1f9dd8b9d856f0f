#include "metadata/calibration.hpp"

#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include "core/error.hpp"
#include "metadata/coordinates.hpp"

namespace ferry::detail {
namespace {

class Ramp final : public Source {
 public:
  Ramp(double first, double step, Index size) : Source({{size}, DType::kFloat64}), first_(first), step_(step) {}

  void read(const Box& box, std::byte* to, const ReadContext& /*context*/) const override {
    for (Index i = 0; i < box.size[0]; ++i)
      reinterpret_cast<double*>(to)[i] = first_ + (static_cast<double>(box.start[0] + i) * step_);
  }

 private:
  double first_;
  double step_;
};

// By each of their spellings.
std::map<std::string, PhysicalUnit> physical_units() {
  std::map<std::string, PhysicalUnit> all;
  const auto add = [&](const std::string& spellings, double size, bool is_time) {
    const Strings words = split(spellings, " ");
    for (const std::string& word : words) all[word] = {words[0], size, is_time};
  };
  for (const auto& [symbol, name, size] :
       std::initializer_list<std::tuple<std::string, std::string, double>>{{"k", "kilo", 1e3},
                                                                           {"", "", 1},
                                                                           {"d", "deci", 1e-1},
                                                                           {"c", "centi", 1e-2},
                                                                           {"m", "milli", 1e-3},
                                                                           {"µ", "micro", 1e-6},
                                                                           {"n", "nano", 1e-9},
                                                                           {"p", "pico", 1e-12},
                                                                           {"f", "femto", 1e-15}}) {
    add(fmt::format("{0}m {1}meter {1}metre", symbol, name), size, false);
    add(fmt::format("{0}s {0}sec {1}second", symbol, name), size, true);
  }
  // The second of each has the Greek letter, and not the micro sign.
  add("µm \u03bcm um micron", 1e-6, false);
  add("µs \u03bcs us usec", 1e-6, true);
  add("Å \u212b angstrom", 1e-10, false);
  add("in inch inches", 0.0254, false);
  add("min minute", 60, true);
  add("h hr hour", 3600, true);
  add("d day", 86400, true);
  return all;
}

}  // namespace

Calibration spaced_by(double step, std::string units, double first) {
  return std::isnormal(step) && std::isfinite(first) ? Calibration{first, step, std::move(units)} : Calibration{};
}

Calibration labelled_by(Strings names, Index size) {
  const std::set<std::string> distinct(names.begin(), names.end());
  if (std::ssize(names) != size || distinct.size() != names.size() || distinct.contains("")) return {};
  return {.labels = std::move(names)};
}

std::optional<Coordinates> coordinates_from(const Calibration& calibration, Index size) {
  if (calibration.empty()) return std::nullopt;
  Coordinates coordinates{nullptr, {{"calibration", {"nominal"}}}, calibration.labels};
  if (!calibration.labels.empty()) return coordinates;
  coordinates.source = std::make_shared<Ramp>(calibration.first, calibration.step, size);
  if (!calibration.units.empty()) coordinates.attributes.push_back({"units", {calibration.units}});
  return coordinates;
}

bool is_nominal(const Coordinates& coordinates) { return text_of(coordinates.attributes, "calibration") == "nominal"; }

Calibration calibration_of(const Coordinates& coordinates) {
  if (!coordinates.source) return {.labels = coordinates.labels};
  const SourcePtr values = unpacked(coordinates).source;
  const Index size = size_of(coordinates);
  if (size < 2) return {};
  const auto value_at = [&](Index i) { return to_double(numbers_of(*selected(values, {{i, 1, 1}}))[0]); };
  const double first = value_at(0);
  const double step = (value_at(size - 1) - first) / static_cast<double>(size - 1);
  // It allows for float32, and for values that were once printed.
  const double tolerance = 0.01 * std::abs(step);
  constexpr Index kAtOnce = Index{1} << 16U;
  for (Index at = 0; at < size;) {
    for (const Number& value : numbers_of(*selected(values, {{at, 1, std::min(kAtOnce, size - at)}}))) {
      if (!(std::abs(to_double(value) - first - (static_cast<double>(at++) * step)) <= tolerance)) return {};
    }
  }
  return spaced_by(step, text_of(coordinates.attributes, "units"), first);
}

std::optional<PhysicalUnit> physical_unit(std::string_view text) {
  static const std::map<std::string, PhysicalUnit> units = physical_units();
  const std::string spelling(trim(text.substr(0, text.find(" since "))));
  if (units.contains(spelling)) return units.at(spelling);
  // Symbols have a case, and no plural.
  std::string word = lower_case(spelling);
  if (word.ends_with('s')) word.pop_back();
  return word.size() > 2 && units.contains(word) ? std::optional(units.at(word)) : std::nullopt;
}

}  // namespace ferry::detail
