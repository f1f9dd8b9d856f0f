// The tile shapes that are worth an estimate. Nothing here chooses among them.
#pragma once

#include "plan/tile_space.hpp"

namespace ferry::detail {

/// What a tile's shape can change the rounding of.
enum class Rounding { kNone, kOfSums, kOfLibraries };

struct TileAim {
  Rounding rounding = Rounding::kNone;  ///< Unless it is none, the space's machine is the reference machine.
  bool is_resident = false;
};

/// Tiles of the size that suits the device, in whole chunks and cut along the slowest dims, and halved until they fit
/// the memory and the steps' parameters. Refuses if none does.
Shape usual_lengths(TileSpace& space, TileAim aim);

/// An array that lacks a cut dim is read again for each tile along that. If that is much of what tiles of `lengths`
/// read, these are the usual tiles with one dim left whole.
std::vector<Shape> with_a_whole_dim(TileSpace& space, TileAim aim, const Shape& lengths);

/// `lengths` with one axis changed, alone and with another that keeps the tile's size.
std::vector<Shape> neighbours_of(const std::vector<AxisRules>& rules, const Shape& lengths);

/// The most bytes of a tile that leave room for every worker.
std::size_t tile_ceiling(TileAim aim, const Machine& machine);
/// Tiles that must suit any number of ranks are made for a likely one.
Index ranks_to_occupy(TileAim aim, const Machine& machine);
/// Whether a loop on a GPU will keep these very tiles in all of its rounds.
bool is_gpu_sweep(const TileSpace& space, TileAim aim);
/// Of the largest array that the steps share with a pass that re-cuts it.
std::size_t recut_bytes(const TileSpace& space);

}  // namespace ferry::detail
