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
std::optional<Region> region_of(std::vector<long double> grid) {
  std::erase_if(grid, [](long double value) { return !std::isfinite(value); });
  if (grid.empty()) return std::nullopt;
  std::ranges::sort(grid, {}, [](long double value) { return east_of(0, value); });
  long double west = grid.front();
  long double widest = kTurn - (east_of(0, grid.back()) - east_of(0, west));
  long double second = 0;
  for (std::size_t i = 1; i < grid.size(); ++i) {
    const long double gap = east_of(0, grid[i]) - east_of(0, grid[i - 1]);
    second = std::max(second, std::min(gap, widest));
    if (gap <= widest) continue;
    widest = gap;
    west = grid[i];
  }
  return widest > 1.5L * second ? std::optional(Region{west, kTurn - widest}) : std::nullopt;
}

// A grid may end with a copy of its first meridian. The one to keep is that which is nearer to `wanted`.
void drop_cyclic_points(Shape& indices, const std::vector<long double>& grid, long double wanted, long double slack) {
  Shape kept;
  for (const Index i : indices) {
    const long double apart = kept.empty() ? 0 : std::abs(grid[i] - grid[kept.back()]);
    if (apart < kTurn / 2 || std::abs(std::remainder(apart, kTurn)) > slack) {
      kept.push_back(i);
    } else if (std::abs(grid[i] - wanted) < std::abs(grid[kept.back()] - wanted)) {
      kept.back() = i;
    }
  }
  indices = std::move(kept);
}

// As in CDO's sellonlatbox, a box across the seam starts below 180.
std::vector<long double> rising(const Shape& indices, const std::vector<long double>& grid) {
  std::vector<long double> values;
  for (const Index i : indices) values.push_back(grid[i]);
  if (std::ranges::is_sorted(values)) return values;
  const long double west = values[0] >= kTurn / 2 ? values[0] - kTurn : values[0];
  for (long double& value : values) value = east_of(west, value);
  return values;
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

Meridians meridians_between(const std::vector<long double>& grid, long double west, long double east,
                            long double slack) {
  long double span = east >= west ? east - west : east_of(0, east - west);
  if (east < west && span == 0) span = kTurn;
  const auto region = region_of(grid);
  if (region && east < west && east_of(-slack, west - region->west) + span > region->width + slack) {
    fail(
        "a range of longitudes runs east, and from {:g} to {:g} it would leave this regional grid, which is from {:g} "
        "to {:g}; give the western end first, and make it the smaller number",
        west, east, region->west, region->west + region->width);
  }
  Meridians box;
  for (Index i = 0; i < std::ssize(grid); ++i) {
    if (east_of(west - slack, grid[i]) <= west + span + slack) box.indices.push_back(i);
  }
  const long double start = (region ? region->west : west) - slack;
  std::ranges::stable_sort(box.indices, {}, [&](Index i) { return east_of(start, grid[i]); });
  drop_cyclic_points(box.indices, grid, west + (span / 2), slack);
  box.values = rising(box.indices, grid);
  if (grid.size() > 1 && std::ranges::is_sorted(grid, std::greater())) {
    std::ranges::reverse(box.indices);
    std::ranges::reverse(box.values);
  }
  return box;
}

}  // namespace ferry::detail
