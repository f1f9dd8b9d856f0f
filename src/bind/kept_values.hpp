// Which of a graph's values a segment stores, so that the segments after it do no heavy work again.
#pragma once

#include "program/graph.hpp"

namespace ferry::detail {

struct KeptValues {
  Terms to_store;         ///< In the graph's order.
  std::set<TermId> held;  ///< Those in arrays already that are still of use.
};

/// The segment computes `wanted`, of which it stores `stored_anyway`, and later segments need `live`. `computed` has
/// the terms that arrays hold. A heavy result that both need is kept, or else a smaller value that is made from it. So
/// is a small total that only later segments need, since it can then share this segment's reading. Elementwise work is
/// not.
KeptValues choose_kept_values(Graph& graph, Terms wanted, const Terms& live, const std::map<TermId, ArrayId>& computed,
                              const std::set<TermId>& stored_anyway);

}  // namespace ferry::detail
