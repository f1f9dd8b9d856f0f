// The binary tree over a pass's tiles, by which a floating-point sum is added up.
#pragma once

#include <vector>
#include "core/box.hpp"

namespace ferry::detail {

/// A node's level, and its number in that level.
using NodeKey = std::pair<Index, Index>;

/// A node, and the rank that has it.
struct HeldNode {
  NodeKey key;
  Box box;  ///< The part of the array that its tiles have contributed to.
  int rank = 0;
};

struct NodeMove {
  HeldNode node;
  int to = 0;
};

/// The rounds of messages after which no two siblings of the tree over `tiles` are apart. `nodes` becomes what is left.
std::vector<std::vector<NodeMove>> plan_merging(std::vector<HeldNode>& nodes, Index tiles);

/// The same where the order does not matter, and each rank has one node at most.
std::vector<std::vector<NodeMove>> plan_merging_in_any_order(std::vector<HeldNode>& nodes);

}  // namespace ferry::detail
