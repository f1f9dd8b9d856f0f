#include "lazy/node.hpp"

#include <unordered_set>

namespace ferry::detail::lazy {

// The outermost destructor on a thread releases the operands of all that it causes.
Node::~Node() {
  thread_local Nodes* released = nullptr;
  if (released != nullptr) {
    for (NodePtr& operand : operands) released->push_back(std::move(operand));
    return;
  }
  released = &operands;
  while (!operands.empty()) {
    const NodePtr last = std::move(operands.back());
    operands.pop_back();
  }
  released = nullptr;
}

Pick Pick::through(std::span<const Pick> picks) const {
  if (axis == kNoAxis) return *this;
  const Pick& outer = picks[axis];
  return {outer.axis, start + (step * outer.start), step * outer.step};
}

NodePtr constant(DType type, const Number& real, double imaginary, bool is_weak) {
  auto node = std::make_shared<Constant>(Shape{}, type, Strings{}, Nodes{});
  node->real = real;
  node->imaginary = imaginary;
  node->is_weak = is_weak;
  return node;
}

NodePtr view(NodePtr base, Shape shape, std::vector<Pick> picks) {
  if (const auto* inner = base->as<View>()) {
    std::vector<Pick> both;
    both.reserve(inner->picks.size());
    for (const Pick& pick : inner->picks) both.push_back(pick.through(picks));
    picks = std::move(both);
    base = NodePtr(inner->operands[0]);
  }
  bool is_same = shape == base->shape;
  Strings hints(shape.size());
  for (int axis = 0; axis < base->rank(); ++axis) {
    is_same = is_same && picks.at(axis) == Pick{axis};
    if (picks.at(axis).axis != kNoAxis) hints.at(picks[axis].axis) = base->hints[axis];
  }
  if (is_same) return base;
  auto node = std::make_shared<View>(std::move(shape), base->type, std::move(hints), Nodes{base});
  node->picks = std::move(picks);
  return node;
}

Axes lined_up(const Shape& own, const Shape& shape, int first) {
  const int extra = static_cast<int>(shape.size() - own.size());
  Axes axes(own.size());
  for (int i = 0; i < std::ssize(own); ++i) axes[i] = own[i] == shape.at(extra + i) ? first + extra + i : kNoAxis;
  return axes;
}

std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b) {
  Shape shape = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    Index& length = shape[shape.size() - shorter.size() + i];
    if (length != shorter[i] && length != 1 && shorter[i] != 1) return std::nullopt;
    if (shorter[i] != 1) length = shorter[i];
  }
  return shape;
}

NodePtr uniform(const NodePtr& node) {
  const NodePtr& base = node->as<View>() != nullptr && node->rank() > 0 ? node->operands[0] : node;
  return base->rank() == 0 ? base : nullptr;
}

Nodes in_order(const NodePtr& root) {
  Nodes all;
  std::unordered_set<const Node*> seen{root.get()};
  std::vector<std::pair<const NodePtr*, std::size_t>> stack{{&root, 0}};  // With how many operands are done.
  while (!stack.empty()) {
    const auto [node, done] = stack.back();
    if (done == (*node)->operands.size()) {
      all.push_back(*node);
      stack.pop_back();
      continue;
    }
    ++stack.back().second;
    if (const NodePtr& next = (*node)->operands[done]; seen.insert(next.get()).second) stack.emplace_back(&next, 0);
  }
  return all;
}

}  // namespace ferry::detail::lazy
