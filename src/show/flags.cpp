#include "show/flags.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <set>

#include "core/promotion.hpp"

namespace ferry::detail {
namespace {

using ValueTest = std::function<bool(double)>;

// It stops counting beyond `most`.
std::size_t count_distinct(const std::vector<double>& values, std::size_t most, const ValueTest& is_counted) {
  std::set<double> seen;
  for (auto value = values.begin(); value != values.end() && seen.size() <= most; ++value) {
    if (is_counted(*value)) seen.insert(*value);
  }
  return seen.size();
}

void remove_if_contrast_stays(std::vector<double>& values, const ValueTest& is_flag) {
  if (count_distinct(values, 1, std::not_fn(is_flag)) > 1) std::erase_if(values, is_flag);
}

// Such as Pilatus's -1 and -2 among counts. Noise around zero has about as many values below as above.
void remove_negative_flags(std::vector<double>& values) {
  constexpr std::size_t kMostFlags = 4;
  const auto is_negative = [](double value) { return value < 0; };
  const std::size_t flags = count_distinct(values, kMostFlags, is_negative);
  if (flags <= kMostFlags && count_distinct(values, 2 * flags, std::not_fn(is_negative)) > 2 * flags &&
      std::ranges::all_of(values, [](double value) { return value >= 0 || value == std::floor(value); }))
    std::erase_if(values, is_negative);
}

// One value at an end, far from all others: -9999, 1e20, or the 65535 of 16-bit counts that are stored in more bits.
// The others' spread is measured on the side that faces it, since the other side may have a flag too.
void remove_lone_extreme(std::vector<double>& values, bool is_high) {
  constexpr double kFar = 20;
  const double extreme = is_high ? std::ranges::max(values) : std::ranges::min(values);
  const auto end = std::partition(values.begin(), values.end(), [&](double value) { return value != extreme; });
  const auto count = static_cast<std::size_t>(values.end() - end);
  if (count == values.size()) return;
  values.erase(end, values.end());
  const double edge = quantile_of(values, is_high ? 0.99 : 0.01);
  const double spread = std::abs(edge - quantile_of(values, is_high ? 0.25 : 0.75));
  const bool has_few_levels = count_distinct(values, 2, [](double) { return true; }) <= 2;
  if (has_few_levels || spread == 0 || std::abs(extreme - edge) < kFar * spread)
    values.insert(values.end(), count, extreme);
}

}  // namespace

bool is_flag_of_type(double value, DType stored) {
  if (value >= 0x1p32 - 128 && value <= 0x1p32) return true;
  if (!is_integer(stored)) return std::abs(value) == std::numeric_limits<float>::max();
  const bool is_signed = kind_of(stored) == Kind::kSigned;
  const double beyond = std::ldexp(1.0, static_cast<int>(8 * size_of(stored)) - (is_signed ? 1 : 0));
  // An Eiger marks a gap with the largest value, and may mark a bad pixel with the one before.
  return value >= beyond - 2 || value <= 1 - beyond;
}

void remove_flags(std::vector<double>& values, DType stored) {
  if (values.empty()) return;
  remove_if_contrast_stays(values, [&](double value) { return is_flag_of_type(value, stored); });
  remove_negative_flags(values);
  for (const bool is_high : {true, false}) remove_lone_extreme(values, is_high);
}

double quantile_of(std::vector<double>& values, double share) {
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

}  // namespace ferry::detail
