#pragma once

#include "store/tiered_tiles.hpp"
#include "store/tile_store.hpp"

namespace ferry::detail {

/// The two sides of one object.
struct TieredStore {
  SourcePtr source;
  Sink* sink = nullptr;
};

/// An array whose tiles are where `held` has them, on each rank, and otherwise in `file`. That may be null if there are
/// no others. All ranks create it together, as they do a TileStore.
TieredStore store_in_tiers(const Array& array, const Tiling& tiling, const World& world,
                           const std::shared_ptr<TieredTiles>& held, std::shared_ptr<TileStore> file);

}  // namespace ferry::detail
