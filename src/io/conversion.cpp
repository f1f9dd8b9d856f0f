#include "io/conversion.hpp"

#include <algorithm>
#include <cmath>

#include "core/narrowing.hpp"

namespace ferry::detail {

static_assert(static_cast<unsigned>(DType::kUint8) == fx::conversion::kU8 &&
              static_cast<unsigned>(DType::kFloat16) == fx::conversion::kF16 &&
              static_cast<unsigned>(DType::kComplex128) == fx::conversion::kC128);

Conversion Conversion::cast(DType from, DType to) {
  Conversion conversion{from};
  conversion.add_cast(to);
  return conversion;
}

Conversion Conversion::cast(DType from, const Narrowing& rule) {
  if (!rule.is_needed_for(from)) return cast(from, rule.type);
  return {from, {{rule.like.empty() ? Step::kCheckedCast : Step::kExactCast, rule.type}}};
}

void Conversion::add_cast(DType to) {
  if (to != type()) steps.emplace_back(Step::kCast, to);
}

bool Conversion::suits_a_gpu() const {
  const auto is_sound = [&](const std::pair<Step, DType>& step) {
    if (!scale_and_offset || step.first != Step::kScale) return true;
    const auto rounded = [&](double x) { return step.second == DType::kFloat32 ? double{static_cast<float>(x)} : x; };
    const double scale = rounded(scale_and_offset->first);
    return scale != 0 && std::isfinite(scale) && std::isfinite(rounded(scale_and_offset->second));
  };
  return steps.size() <= fx::conversion::kMostSteps && (!marks || marks->values.size() <= fx::conversion::kMostMarks) &&
         std::ranges::all_of(steps, is_sound);
}

bool Conversion::may_doubt() const {
  DType before = from;
  for (const auto& [step, after] : steps) {
    if (step == Step::kCheckedCast || step == Step::kExactCast || step == Step::kDoubtMissing ||
        step == Step::kDoubtLarge || step == Step::kPack ||
        (step == Step::kCast && is_inexact(before) && !is_inexact(after)))
      return true;
    before = after;
  }
  return false;
}

std::optional<Conversion> Conversion::then(const Conversion& next) const {
  if ((marks && next.marks) || (scale_and_offset && next.scale_and_offset) || (factor && next.factor))
    return std::nullopt;
  Conversion both = *this;
  both.steps.insert(both.steps.end(), next.steps.begin(), next.steps.end());
  if (next.marks) both.marks = next.marks;
  if (next.scale_and_offset) both.scale_and_offset = next.scale_and_offset;
  if (next.factor) both.factor = next.factor;
  return both.suits_a_gpu() ? std::optional(both) : std::nullopt;
}

}  // namespace ferry::detail
