// A pass that is cut across the pass before it wants a little of every rank's share for each tile, or of every tile in
// a scratch file. So it fetches for a batch of tiles at once, and for the next batches while it computes.
#pragma once

#include "core/tile_set.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// The most that a rank holds of its replies to others.
inline constexpr std::size_t kReplyBytes = std::size_t{16} << 20U;

/// Gives each such pass its ReadAhead, from the memory that the rest of the plan leaves. It changes no tile and no bit.
/// A resumed run has its arrays in files, wherever the plan puts them.
void plan_read_ahead(const Program& program, Plan& plan, bool is_resumed);

/// The end of the longest range from `first`, of at most so many tiles, that fills a box.
Index end_of_batch(const Tiling& tiling, Index first, Index most);

/// About how many replies it takes for all ranks to read so many bytes across the ranks' shares.
double messages_of_recut(double bytes, int ranks);

}  // namespace ferry::detail
