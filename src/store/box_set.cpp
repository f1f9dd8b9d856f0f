#include "store/box_set.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {
namespace {

bool overlaps(const Box& a, const Box& b) {
  for (std::size_t i = 0; i < a.size.size(); ++i) {
    if (std::max(a.start[i], b.start[i]) >= std::min(a.start[i] + a.size[i], b.start[i] + b.size[i])) return false;
  }
  return true;
}

bool encloses(const Box& outer, const Box& inner) {
  for (std::size_t i = 0; i < outer.size.size(); ++i) {
    if (inner.start[i] < outer.start[i] || inner.start[i] + inner.size[i] > outer.start[i] + outer.size[i])
      return false;
  }
  return true;
}

// The slowest axis is cut first, so that the parts are as contiguous as they can be.
void add_parts_around(Box box, const Box& hole, std::vector<Box>& parts) {
  if (!overlaps(box, hole)) return parts.push_back(std::move(box));
  const Box shared = intersect(box, hole);
  for (std::size_t i = 0; i < box.size.size(); ++i) {
    const Index end = shared.start[i] + shared.size[i];
    for (const auto& [first, last] : {std::pair{box.start[i], shared.start[i]}, {end, box.start[i] + box.size[i]}}) {
      if (first == last) continue;
      Box& part = parts.emplace_back(box);
      part.start[i] = first;
      part.size[i] = last - first;
    }
    box.start[i] = shared.start[i];
    box.size[i] = shared.size[i];
  }
}

}  // namespace

void BoxSet::add(const std::vector<Box>& more) {
  std::erase_if(boxes, [&](const Box& old) {
    return std::ranges::any_of(more, [&](const Box& box) { return encloses(box, old); });
  });
  std::ranges::copy_if(more, std::back_inserter(boxes), [](const Box& box) { return !box.empty(); });
}

BoxSet BoxSet::touching(const Box& box) const {
  BoxSet near;
  std::ranges::copy_if(boxes, std::back_inserter(near.boxes), [&](const Box& own) { return overlaps(own, box); });
  return near;
}

std::vector<Box> BoxSet::missing_from(const Box& box) const {
  if (box.empty()) return {};
  std::vector<Box> parts{box};
  for (const Box& hole : boxes) {
    if (!overlaps(hole, box)) continue;
    for (Box& part : std::exchange(parts, {})) add_parts_around(std::move(part), hole, parts);
  }
  return parts;
}

// It goes depth first, and so ends at the first gap.
bool BoxSet::covers(const Box& box) const {
  std::vector<Box> open;
  if (!box.empty()) open.push_back(box);
  while (!open.empty()) {
    Box part = std::move(open.back());
    open.pop_back();
    const auto hole = std::ranges::find_if(boxes, [&](const Box& own) { return overlaps(own, part); });
    if (hole == boxes.end()) return false;
    add_parts_around(std::move(part), *hole, open);
  }
  return true;
}

}  // namespace ferry::detail
