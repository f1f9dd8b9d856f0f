#include "metadata/longitudes.hpp"

#include <algorithm>
#include <cmath>
#include <regex>
#include "core/error.hpp"

namespace ferry::detail {
namespace {

/// What a regional grid covers. The width is eastwards.
struct Region {
  long double west;
  long double width;
};

// Nothing for a global grid, in which no gap stands out.
std::optional<Region> region_of(const NumberReader& grid) {
  const auto meridian_at = [&](Index i) { return static_cast<double>(east_of(0, exactly(grid[i]))); };
  std::vector<double> meridians;
  meridians.reserve(static_cast<std::size_t>(grid.size()));
  for (Index i = 0; i < grid.size(); ++i) {
    if (const double meridian = meridian_at(i); std::isfinite(meridian)) meridians.push_back(meridian);
  }
  if (meridians.empty()) return std::nullopt;
  std::ranges::sort(meridians);
  double west = meridians.front();
  long double widest = kTurn - meridians.back() + west;
  long double second = 0;
  for (std::size_t i = 1; i < meridians.size(); ++i) {
    const long double gap = static_cast<long double>(meridians[i]) - meridians[i - 1];
    second = std::max(second, std::min(gap, widest));
    if (gap <= widest) continue;
    widest = gap;
    west = meridians[i];
  }
  if (widest <= 1.5L * second) return std::nullopt;
  Index westernmost = 0;
  while (meridian_at(westernmost) != west) ++westernmost;
  return Region{exactly(grid[westernmost]), kTurn - widest};
}

// A grid may end with a copy of its first meridian. The one to keep is that which is nearer to `wanted`.
void drop_cyclic_points(Shape& indices, const NumberReader& grid, long double wanted, long double slack) {
  std::size_t kept = 0;
  for (const Index i : indices) {
    const long double own = exactly(grid[i]);
    const long double before = kept == 0 ? own : exactly(grid[indices[kept - 1]]);
    const long double apart = std::abs(own - before);
    if (apart < kTurn / 2 || std::abs(std::remainder(apart, kTurn)) > slack) {
      indices[kept++] = i;
    } else if (std::abs(own - wanted) < std::abs(before - wanted)) {
      indices[kept - 1] = i;
    }
  }
  indices.resize(kept);
}

// As in CDO's sellonlatbox, a box across the seam starts below 180.
std::optional<long double> west_for_rising(const Shape& indices, const NumberReader& grid) {
  const auto value_at = [&](Index i) { return exactly(grid[i]); };
  if (std::ranges::is_sorted(indices, {}, value_at)) return std::nullopt;
  const long double first = value_at(indices[0]);
  const long double west = first >= kTurn / 2 ? first - kTurn : first;
  const bool moves = std::ranges::any_of(indices, [&](Index i) { return east_of(west, value_at(i)) != value_at(i); });
  return moves ? std::optional(west) : std::nullopt;
}

}  // namespace

bool is_longitude(const Coordinates& coordinates, const std::string& dim) {
  if (!coordinates.source) return false;
  static const std::regex eastwards("degrees?[_ ]?(e|east)");
  const std::string units = lower_case(trim(text_of(coordinates.attributes, "units")));
  if (!units.empty() && units != "deg" && units != "degree" && units != "degrees")
    return std::regex_match(units, eastwards);
  const std::string standard = text_of(coordinates.attributes, "standard_name");
  const std::string name = lower_case(dim);
  return standard == "longitude" || standard == "grid_longitude" || name == "lon" || name == "longitude";
}

bool is_within_a_turn(long double first, long double last) { return !(std::abs(last - first) > 1.1L * kTurn); }

long double east_of(long double west, long double longitude) {
  return longitude - (kTurn * std::floor((longitude - west) / kTurn));
}

Meridians meridians_between(NumberReader& grid, long double west, long double east, long double slack) {
  long double span = east >= west ? east - west : east_of(0, east - west);
  if (east < west && span == 0) span = kTurn;
  const auto region = region_of(grid);
  if (region && east < west && east_of(-slack, west - region->west) + span > region->width + slack) {
    fail(
        "a range of longitudes runs east, and from {:g} to {:g} it would leave this regional grid, which is from {:g} "
        "to {:g}; give the western end first, and make it the smaller number",
        west, east, region->west, region->west + region->width);
  }
  grid.hold_all();
  const auto value_at = [&](Index i) { return exactly(grid[i]); };
  Meridians box;
  bool falls = grid.size() > 1;
  for (Index i = 0; i < grid.size(); ++i) {
    if (east_of(west - slack, value_at(i)) <= west + span + slack) box.indices.push_back(i);
    falls = falls && (i == 0 || !(value_at(i) > value_at(i - 1)));
  }
  const long double start = (region ? region->west : west) - slack;
  const auto eastwards = [&](Index i) { return east_of(start, value_at(i)); };
  if (!std::ranges::is_sorted(box.indices, {}, eastwards)) std::ranges::stable_sort(box.indices, {}, eastwards);
  drop_cyclic_points(box.indices, grid, west + (span / 2), slack);
  box.west = west_for_rising(box.indices, grid);
  if (falls) std::ranges::reverse(box.indices);
  return box;
}

}  // namespace ferry::detail
