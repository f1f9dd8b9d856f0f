#include "lazy/part.hpp"

#include <algorithm>
#include <numeric>

namespace ferry::detail::lazy {
namespace {

// True only if they share no position.
bool are_apart(const Positions& at, const Positions& region) {
  if (at.count == 0 || at.highest() < region.lowest() || at.lowest() > region.highest()) return true;
  const Index period = std::gcd(at.count > 1 ? at.step : 0, region.count > 1 ? region.step : 0);
  return period > 1 && (at.start - region.start) % period != 0;
}

bool is_within(const Positions& at, const Positions& region) {
  return region.contains(at.start) && region.contains(at.last()) &&
         (at.count < 2 || region.contains(at.start + at.step));
}

// A part needs no more than the last write that touches it, if that covers it.
Part behind_write(const Assigned& write, const Ranges& ranges, const Names& names) {
  Part part{&write.value()};
  for (std::size_t axis = 0; axis < ranges.size(); ++axis) {
    const Positions at = ranges[axis].positions(names);
    const Positions& region = write.regions[axis];
    if (!is_within(at, region)) return {&write.merged(), ranges};
    part.ranges.push_back(
        {ranges[axis].dim, (at.start - region.start) / region.step, at.count > 1 ? at.step / region.step : 1});
  }
  return part;
}

Part behind_view(const View& seen, const Ranges& ranges) {
  Part part{seen.operands[0].get()};
  for (const Pick& pick : seen.picks) {
    const Range own = pick.axis == kNoAxis ? Range{} : ranges[pick.axis];
    part.ranges.push_back(
        {own.dim, pick.start + (pick.step * own.start), own.dim == kNoDim ? 1 : pick.step * own.step});
  }
  return part;
}

}  // namespace

std::size_t PartHash::operator()(const Part& part) const {
  std::size_t hash = std::hash<const Node*>()(part.node);
  std::size_t ranges = 0;
  for (const Range& range : part.ranges) ranges = mixed(mixed(mixed(ranges, range.dim), range.start), range.step);
  return hash + ranges;  // Nodes that lie together in memory stay together in the table.
}

std::optional<Part> behind(const Part& part, const Names& names) {
  if (const auto* seen = part.node->as<View>()) return behind_view(*seen, part.ranges);
  const auto* write = part.node->as<Assigned>();
  if (write == nullptr) return std::nullopt;
  const auto misses = [&](const Range& range, const Positions& region) {
    return are_apart(range.positions(names), region);
  };
  while (!std::ranges::equal(part.ranges, write->regions, std::not_fn(misses))) {
    const Node& base = write->base();
    write = base.as<Assigned>();
    if (write == nullptr) return Part{&base, part.ranges};
  }
  return behind_write(*write, part.ranges, names);
}

std::pair<const Node*, int> origin_of(const Node& node, int axis) {
  std::pair origin{&node, axis};
  if (const auto* seen = node.as<View>()) {
    const Node& base = *seen->operands[0];
    const auto own = static_cast<int>(std::ranges::find(seen->picks, Pick{axis}) - seen->picks.begin());
    if (own < base.rank() && base.shape[own] == node.shape[axis]) origin = {&base, own};
  }
  const auto* result = origin.first->as<Call>();
  if (result == nullptr || result->form->kind != Form::Kind::kResult) return origin;
  const Axes& axes = result->axes[0];
  return {result->operands[0].get(), static_cast<int>(std::ranges::find(axes, origin.second) - axes.begin())};
}

}  // namespace ferry::detail::lazy
