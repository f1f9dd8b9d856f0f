// What a GPU does that the host could do too, with the same bits: merging totals across tiles, and making views. That
// follows the card's real free memory, and changes no tile.
#pragma once

#include "plan/plan.hpp"

namespace ferry::detail {

/// Gives the card all of that for which it has room. It comes before the arrays are given their places.
void offer_work_to_card(const Program& program, Plan& plan);

/// After that: the host makes a view after all, if its bases are not on the card and that sends no more.
void return_views_to_host(const Program& program, Plan& plan);

/// Whether a total across tiles can be finished on the card. With several ranks its last merges are the host's.
inline bool may_stay_on_card(const Result& result, const Machine& machine) {
  return result.merges_on_card && machine.ranks == 1;
}

/// A worker starts no tile that is so many after its rank's oldest, or else this is 0.
Index tile_window(const Pass& pass);

/// How many nodes of a total the card must have room for, if it merges that.
Index nodes_on_card(const Program& program, const Pass& pass, const Result& result, int workers);

/// For those nodes, and for the windows of views.
std::size_t bytes_of_card_work(const Program& program, const Pass& pass, int workers);

}  // namespace ferry::detail
