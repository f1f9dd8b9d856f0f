#pragma once

#include "program/program.hpp"

namespace ferry::detail {

/// How much of a tile something covers.
enum class Extent {
  kCore,      ///< The tile itself. The cores of all tiles cover everything once.
  kWithHalo,  ///< The core and its halo, as far as the data goes.
  kWhole,     ///< Everything.
};

/// A cut of the program's dims into tiles, numbered with the last axis fastest.
struct Tiling {
  struct Axis {
    DimId dim = 0;
    Index length = 1;  ///< Less than the dim's size.
    Index halo = 0;

    bool operator==(const Axis&) const = default;
  };
  std::map<DimId, Index> sizes;  ///< Of the axes' dims and their followers, and of no others.
  std::vector<Axis> axes;
  std::vector<Follower> followers;  ///< Of the axes.

  [[nodiscard]] Shape counts() const;
  [[nodiscard]] Index count() const;
  [[nodiscard]] bool has_halo() const;
  [[nodiscard]] Region region(Index tile, Extent extent) const;
  /// A region at least as long in each dim as any tile's.
  [[nodiscard]] Region largest_region(Extent extent) const;
  /// How many axes cut `array`, by one of its dims or by one that follows.
  [[nodiscard]] std::size_t axes_of(const Array& array) const;
  /// Whether `dim` is the axis's own, or follows it.
  [[nodiscard]] bool moves(DimId dim, const Axis& axis) const;
  [[nodiscard]] bool cuts(const Array& array, const Axis& axis) const;
  /// The tiles whose cores hold a part of `box` of `array`, which every axis cuts.
  [[nodiscard]] std::vector<Index> tiles_holding(const Array& array, const Box& box) const;

  bool operator==(const Tiling&) const = default;
};

/// `sizes` has an entry for every dim of the program.
Tiling tiling_along(const Shape& sizes, std::vector<Tiling::Axis> axes, std::vector<Follower> followers = {});
Tiling tiling_along(const Program& program, std::vector<Tiling::Axis> axes, std::vector<Follower> followers = {});

/// `angle=0:4, h=128:256`.
std::string describe_tile(const Program& program, const Tiling& tiling, Index tile);

}  // namespace ferry::detail
