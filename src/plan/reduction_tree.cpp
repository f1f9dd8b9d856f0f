#include "plan/reduction_tree.hpp"

#include <algorithm>
#include <map>

namespace ferry::detail {

std::vector<std::vector<NodeMove>> plan_merging(std::vector<HeldNode>& nodes, Index tiles) {
  std::map<NodeKey, HeldNode> waiting;
  for (HeldNode& node : nodes) waiting.emplace(node.key, std::move(node));
  nodes.clear();
  std::vector<std::vector<NodeMove>> rounds;
  while (!waiting.empty()) {
    HeldNode node = std::move(waiting.extract(waiting.begin()).mapped());
    const auto [level, number] = node.key;
    const bool has_sibling = (number ^ 1) << level < tiles;
    auto right = waiting.extract({level, number ^ 1});
    if (Index{1} << level >= tiles || (has_sibling && right.empty())) {
      nodes.push_back(std::move(node));
      continue;
    }
    if (has_sibling) {
      node.box = enclose(node.box, right.mapped().box);
      rounds.resize(static_cast<std::size_t>(level) + 1);
      if (right.mapped().rank != node.rank) rounds.back().push_back({right.mapped(), node.rank});
    }
    node.key = {level + 1, number / 2};
    waiting.emplace(node.key, node);
  }
  std::erase_if(rounds, [](const auto& round) { return round.empty(); });
  return rounds;
}

std::vector<std::vector<NodeMove>> plan_merging_in_any_order(std::vector<HeldNode>& nodes) {
  std::vector<std::vector<NodeMove>> rounds;
  for (std::size_t distance = 1; distance < nodes.size(); distance *= 2) {
    std::vector<NodeMove>& round = rounds.emplace_back();
    for (std::size_t i = 0; i + distance < nodes.size(); i += 2 * distance) {
      round.push_back({nodes[i + distance], nodes[i].rank});
      nodes[i].box = enclose(nodes[i].box, nodes[i + distance].box);
    }
  }
  nodes.resize(std::min<std::size_t>(nodes.size(), 1));
  return rounds;
}

}  // namespace ferry::detail
