// Coordinates that come round again after 360 degrees.
#pragma once

#include "io/number_reader.hpp"
#include "metadata/coordinates.hpp"

namespace ferry::detail {

inline constexpr long double kTurn = 360;

/// By CF's units or standard name, or else by the name of a dim in degrees or without units.
bool is_longitude(const Coordinates& coordinates, const std::string& dim);

/// Whether a grid with these ends is on a circle. Some repeat a few meridians; indices or a track go much further.
bool is_within_a_turn(long double first, long double last);

/// The same meridian, from `west` up to a turn east of it.
long double east_of(long double west, long double longitude);

/// A part of a grid.
struct Meridians {
  Shape indices;
  /// If the grid's own values there do not run one way: they do once they are moved east of this.
  std::optional<long double> west;
};

/// Those of `grid` from `west` eastwards to `east`, or within `slack` of that, each once. Throws for reversed ends that
/// would take it through the gap of a regional grid.
Meridians meridians_between(NumberReader& grid, long double west, long double east, long double slack);

}  // namespace ferry::detail
