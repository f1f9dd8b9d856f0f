#include "lazy/calls.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "lazy/rules.hpp"

namespace ferry::detail::lazy {
namespace {

Axes counting(int first, int end) {
  Axes axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

bool has_axis(const Axes& axes, int axis) { return std::ranges::find(axes, axis) != axes.end(); }

std::shared_ptr<Call> new_call(FormPtr form, Shape shape, DType type, Nodes operands, std::vector<Axes> axes) {
  Strings hints(shape.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    for (int own = 0; own < operands[i]->rank(); ++own) {
      const int axis = axes[i].at(own);
      if (axis != kNoAxis && axis < std::ssize(hints) && hints[axis].empty()) hints[axis] = operands[i]->hints[own];
    }
  }
  auto node = std::make_shared<Call>(std::move(shape), type, std::move(hints), std::move(operands));
  node->form = std::move(form);
  node->axes = std::move(axes);
  return node;
}

const Call* as_windows(const Node& node) {
  const auto* made = node.as<Call>();
  return made != nullptr && made->role == Call::Role::kWindows ? made : nullptr;
}

Shape lengths_of(const Call& slid) { return {slid.shape.end() - std::ssize(slid.along), slid.shape.end()}; }

// Once for each element, and not once for each window that it is in. Null unless all operands allow that.
NodePtr inside_windows(const FormPtr& form, const Nodes& operands, const Shape& shape) {
  const Call* first = nullptr;
  for (const NodePtr& operand : operands) {
    if (first == nullptr && as_windows(*operand) != nullptr && operand->shape == shape) first = as_windows(*operand);
  }
  if (first == nullptr) return nullptr;
  Nodes bases;
  for (const NodePtr& operand : operands) {
    const Call* own = as_windows(*operand);
    const bool is_alike = own != nullptr && own->shape == shape && own->along == first->along;
    if (!bases.emplace_back(is_alike ? own->operands[0] : uniform(operand))) return nullptr;
  }
  return windows(elementwise(form, std::move(bases)), first->along, lengths_of(*first));
}

FormPtr one_or_tuple(const Shape& numbers) {
  Forms items;
  for (const Index number : numbers) items.push_back(number_form(Integer{number}));
  return items.size() == 1 ? items[0] : make_form({Form::Kind::kTuple, {}, 0, std::move(items)});
}

bool have_one_edge(const Padded& a, const Padded& b) {
  if (a.mode != b.mode || a.operands.size() != b.operands.size()) return false;
  if (a.operands.size() == 1 || a.operands[1] == b.operands[1]) return true;
  const auto* own = a.operands[1]->as<Constant>();
  const auto* other = b.operands[1]->as<Constant>();
  return own != nullptr && other != nullptr && *form_of(*own, true) == *form_of(*other, true);
}

// If the padding is just what keeps the shape, the windows can do it themselves. Null if it is not.
NodePtr over_padding(const Call& reduced, const Call& slid, Forms items) {
  const Shape lengths = lengths_of(slid);
  std::map<int, const Padded*> pads;
  NodePtr inner = slid.operands[0];
  for (const Padded* pad = inner->as<Padded>(); pad != nullptr && has_axis(slid.along, pad->axis);) {
    if (!pads.emplace(pad->axis, pad).second) break;
    inner = pad->operands[0];
    pad = inner->as<Padded>();
  }
  if (inner->shape != reduced.shape || pads.size() != lengths.size()) return nullptr;
  const Padded& first = *pads.at(slid.along[0]);
  Shape origins;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    if (!have_one_edge(first, *pads.at(slid.along[i]))) return nullptr;
    origins.push_back(pads.at(slid.along[i])->before - (lengths[i] / 2));
  }
  if (origins != Shape(origins.size(), 0)) items.push_back(keyword_form("origin", one_or_tuple(origins)));
  items.push_back(keyword_form("mode", word_form(first.mode)));
  std::vector<LinedUp> operands{{inner, counting(0, inner->rank())}};
  if (first.operands.size() > 1) {
    items.push_back(keyword_form("fill", operand_form(1)));
    operands.emplace_back(first.operands[1], Axes{});
  }
  return call(call_form(reduced.form->text, std::move(items)), inner->shape, operands, slid.along, reduced.type);
}

}  // namespace

std::shared_ptr<Call> call(FormPtr form, Shape shape, const std::vector<LinedUp>& operands, Axes whole,
                           std::optional<DType> type) {
  Nodes nodes;
  std::vector<Axes> axes;
  for (const auto& [node, own] : operands) {
    nodes.push_back(node);
    axes.push_back(own);
  }
  const DType known = type ? *type : type_of(form, nodes, axes, static_cast<int>(shape.size()));
  auto node = new_call(std::move(form), std::move(shape), known, std::move(nodes), std::move(axes));
  node->whole = std::move(whole);
  return node;
}

Shape common_shape(const Nodes& operands, std::string_view function) {
  Shape shape;
  for (const NodePtr& operand : operands) {
    if (operand->shape.empty() || operand->shape == shape) continue;
    std::optional<Shape> both = broadcast_shape(shape, operand->shape);
    if (!both) {
      refuse({}, "the shapes ({}) and ({}) of the operands of {} do not broadcast", fmt::join(shape, ", "),
             fmt::join(operand->shape, ", "), function);
    }
    shape = std::move(*both);
  }
  return shape;
}

NodePtr elementwise(const FormPtr& form, Nodes operands) {
  Shape shape = common_shape(operands, form->text);
  if (NodePtr inside = inside_windows(form, operands, shape)) return inside;
  std::vector<Axes> axes;
  axes.reserve(operands.size());
  for (const NodePtr& operand : operands) axes.push_back(lined_up(operand->shape, shape));
  const DType type = type_of(form, operands, {}, 0);
  auto node = new_call(form, std::move(shape), type, std::move(operands), std::move(axes));
  node->role = Call::Role::kElementwise;
  return node;
}

NodePtr windows(const NodePtr& node, const Axes& along, const Shape& lengths) {
  const int rank = node->rank() + static_cast<int>(along.size());
  const auto position = [](int axis) { return make_form({Form::Kind::kPosition, {}, axis}); };
  Shape shape = node->shape;
  Strings hints = node->hints;
  Axes axes = counting(0, node->rank());
  Forms items{operand_form(0)};
  for (int i = 0; i < std::ssize(along); ++i) {
    const int axis = along[i];
    shape.at(axis) -= lengths.at(i) - 1;
    shape.push_back(lengths[i]);
    hints.emplace_back("window");
    axes[axis] = rank + axis;
    const FormPtr at = operator_form("add", {position(axis), position(node->rank() + i)});
    items.push_back(make_form({Form::Kind::kAxisKeyword, {}, rank + axis, {at}}));
  }
  auto slid = call(call_form("take", std::move(items)), std::move(shape), {{node, axes}}, {}, node->type);
  slid->hints = std::move(hints);
  slid->role = Call::Role::kWindows;
  slid->along = along;
  return slid;
}

Axes axes_without(int rank, const Axes& removed, int first) {
  Axes axes(rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (!has_axis(removed, axis)) axes[axis] = first++;
  }
  for (const int axis : removed) axes.at(axis) = first++;
  return axes;
}

std::shared_ptr<Call> reduction(const std::string& operation, NodePtr node, Axes removed, const Forms& keywords) {
  if (removed.empty()) {
    Shape shape = node->shape;
    shape.insert(shape.begin(), 1);
    std::vector<Pick> picks;
    for (const int axis : counting(1, node->rank() + 1)) picks.push_back({axis});
    node = view(node, std::move(shape), std::move(picks));
    removed = {0};
  }
  const Axes axes = axes_without(node->rank(), removed);
  Shape shape;
  for (int axis = 0; axis < node->rank(); ++axis) {
    if (!has_axis(removed, axis)) shape.push_back(node->shape[axis]);
  }
  Forms items{operand_form(0)};
  for (const int axis : removed) items.push_back(axis_form(axes[axis]));
  items.insert(items.end(), keywords.begin(), keywords.end());
  auto reduced = call(call_form(operation, std::move(items)), std::move(shape), {{node, axes}});
  reduced->role = Call::Role::kReduction;
  return reduced;
}

NodePtr moving(const Call& reduced) {
  const Call* slid = as_windows(*reduced.operands[0]);
  if (slid == nullptr || std::ranges::count(slid->shape, 0) > 0) return reduced.shared_from_this();
  const NodePtr& base = slid->operands[0];
  const Axes kept = counting(0, base->rank());
  if (reduced.rank() != base->rank() || !std::equal(kept.begin(), kept.end(), reduced.axes[0].begin()))
    return reduced.shared_from_this();
  const Shape lengths = lengths_of(*slid);
  Forms items{operand_form(0)};
  for (const int axis : slid->along) items.push_back(axis_form(axis));
  std::ranges::copy_if(reduced.form->items, std::back_inserter(items),
                       [](const FormPtr& item) { return item->kind == Form::Kind::kKeyword; });
  items.push_back(keyword_form("window", one_or_tuple(lengths)));
  if (NodePtr padding = over_padding(reduced, *slid, items)) return padding;
  std::vector<Pick> picks;
  for (const int axis : kept) picks.push_back({axis});
  for (std::size_t i = 0; i < lengths.size(); ++i) picks[slid->along[i]].start = lengths[i] / 2;
  const FormPtr form = call_form(reduced.form->text, std::move(items));
  return view(call(form, base->shape, {{base, kept}}, slid->along, reduced.type), reduced.shape, std::move(picks));
}

NodePtr grouped(const Call& like, const NodePtr& node, int axis, const NodePtr& labels, Index groups) {
  const auto after_groups = [](Axes axes) {
    for (int& own : axes) own += own == kNoAxis ? 0 : 1;
    return axes;
  };
  std::vector<LinedUp> operands;
  for (std::size_t i = 0; i < like.operands.size(); ++i)
    operands.emplace_back(i == 0 ? node : like.operands[i], after_groups(like.axes[i]));
  Forms items;
  for (const FormPtr& item : like.form->items)
    items.push_back(item->kind == Form::Kind::kAxis ? axis_form(item->index + 1) : item);
  items.push_back(keyword_form("by", operand_form(static_cast<int>(operands.size()))));
  items.push_back(keyword_form("into", axis_form(0)));
  const int along = operands[0].second.at(axis);
  operands.emplace_back(labels, Axes{along});
  Shape shape = like.shape;
  shape.insert(shape.begin(), groups);
  Axes whole = after_groups(like.whole);
  whole.push_back(0);
  return call(call_form(like.form->text, std::move(items)), std::move(shape), operands, std::move(whole), like.type);
}

}  // namespace ferry::detail::lazy
