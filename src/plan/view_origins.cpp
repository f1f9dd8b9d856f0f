#include "plan/view_origins.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t kMostShowingBoxes = 256;

/// The numbers from `first` up to `end`.
struct Interval {
  Integer first = 0;
  Integer end = 0;
};

Integer rounded_down(Integer a, Integer b) { return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

// The `i` below `count` for which the view's position is among `positions`.
Interval indices_at(const View::Strided& view, Index count, Interval positions) {
  const Integer low = positions.first - view.start;
  const Integer high = positions.end - 1 - view.start;
  if (view.step == 0) return {0, low <= 0 && high >= 0 ? count : 0};
  const auto [from, to] = view.step > 0 ? std::pair(low, high) : std::pair(high, low);
  return {std::max<Integer>(0, -rounded_down(-from, view.step)),
          std::min<Integer>(count, rounded_down(to, view.step) + 1)};
}

// The positions that stand for `part` of an axis of `size`, as far as the view goes beyond its ends.
std::optional<std::vector<Interval>> positions_of(const View::Strided& view, Index count, Index size, Interval part) {
  if (size == 1 || view.boundary == Boundary::kEdge || view.boundary == Boundary::kConstant) return std::vector{part};
  const Integer period = view.boundary == Boundary::kWrap      ? size
                         : view.boundary == Boundary::kReflect ? 2 * (size - 1)
                                                               : 2 * size;
  const Integer last = view.start + (Integer{view.step} * (count - 1));
  const Integer end = std::max<Integer>(view.start, last) + 1;
  std::vector<Interval> all;
  for (Integer at = rounded_down(std::min<Integer>(view.start, last), period) * period; at < end; at += period) {
    if (all.size() > kMostShowingBoxes) return std::nullopt;
    all.push_back({at + part.first, at + part.end});
    if (view.boundary == Boundary::kSymmetric) all.push_back({at + period - part.end, at + period - part.first});
    // A reflection does not repeat the two ends.
    if (view.boundary == Boundary::kReflect)
      all.push_back({at + period + 1 - std::min<Integer>(part.end, size - 1),
                     at + period + 1 - std::max<Integer>(part.first, 1)});
  }
  return all;
}

// The view's boxes for a range of `i`, which counts through the axes that take the place of one of `box`'s.
void add_boxes(std::vector<Box>& boxes, const Box& box, std::size_t axis, const Shape& lengths, Index first,
               Index end) {
  const auto add = [&](const Shape& start, const Shape& size) {
    Box& part = boxes.emplace_back(box);
    const auto at = static_cast<Index>(axis);
    part.start.insert(part.start.erase(part.start.begin() + at), start.begin(), start.end());
    part.size.insert(part.size.erase(part.size.begin() + at), size.begin(), size.end());
  };
  if (lengths.empty()) return add({}, {});
  if (lengths.size() == 1) return add({first}, {end - first});
  const Index row = lengths[1];
  while (first < end) {
    const Index rows = first % row == 0 ? (end - first) / row : 0;
    const Index columns = rows > 0 ? row : std::min(row - (first % row), end - first);
    add({first / row, first % row}, {std::max<Index>(rows, 1), columns});
    first += std::max<Index>(rows, 1) * columns;
  }
}

}  // namespace

std::optional<ArrayId> strided_origin(const Program& program, ArrayId id) {
  const std::optional<View>& view = program.arrays[id].view;
  if (!view) return id;
  return view->as<View::Strided>() == nullptr ? std::nullopt : strided_origin(program, view->bases[0]);
}

std::optional<std::vector<Box>> boxes_showing(const Program& program, ArrayId id, const Box& box) {
  const Array& array = program.arrays[id];
  if (!array.view) return std::vector{box};
  const View::Strided& view = *array.view->as<View::Strided>();
  const Shape& base = program.arrays[array.view->bases[0]].shape;
  const auto axes = array.shape.begin() + static_cast<Index>(view.axis);
  const Shape lengths(axes, axes + (std::ssize(array.shape) + 1 - std::ssize(base)));
  const Index count = volume(lengths);
  const std::optional<std::vector<Box>> of_base = boxes_showing(program, array.view->bases[0], box);
  if (!of_base) return std::nullopt;
  std::vector<Box> boxes;
  for (const Box& part : *of_base) {
    const Index first = part.start[view.axis];
    const auto positions = positions_of(view, count, base[view.axis], {first, first + part.size[view.axis]});
    if (!positions || boxes.size() > kMostShowingBoxes) return std::nullopt;
    for (const Interval& some : *positions) {
      const Interval indices = indices_at(view, count, some);
      if (some.first < some.end && indices.first < indices.end)
        add_boxes(boxes, part, view.axis, lengths, static_cast<Index>(indices.first), static_cast<Index>(indices.end));
    }
  }
  return boxes;
}

Index reading_factor(const Program& program, ArrayId id) {
  constexpr Index kLargestGapBytes = 4096;  // As in io/selection.cpp.
  const std::optional<View>& view = program.arrays[id].view;
  if (!view) return 1;
  const View::Strided& strided = *view->as<View::Strided>();
  const Array& base = program.arrays[view->bases[0]];
  const Shape inner(base.shape.begin() + static_cast<Index>(strided.axis) + 1, base.shape.end());
  const Index step = std::max<Index>(1, std::abs(strided.step));
  const bool is_near =
      capped_product(capped_product(volume(inner), static_cast<Index>(size_of(base.type))), step) <= kLargestGapBytes;
  return capped_product(is_near ? step : 1, reading_factor(program, view->bases[0]));
}

}  // namespace ferry::detail
