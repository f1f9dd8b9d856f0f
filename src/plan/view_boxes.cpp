#include "plan/view_boxes.hpp"

#include "core/checked.hpp"

namespace ferry::detail {
namespace {

Index floor_mod(Index a, Index b) { return ((a % b) + b) % b; }

// The first index that the positions from `low` to `high` stand for, and how many follow.
std::pair<Index, Index> indices_for(Index low, Index high, Index size, Boundary boundary) {
  if (boundary == Boundary::kEdge || size == 1) {
    const Index first = std::clamp<Index>(low, 0, size - 1);
    return {first, std::clamp<Index>(high, 0, size - 1) - first + 1};
  }
  if (boundary == Boundary::kWrap)
    return high - low + 1 >= size ? std::pair(Index{0}, size) : std::pair(floor_mod(low, size), high - low + 1);
  const Index period = (2 * size) - (boundary == Boundary::kReflect ? 2 : 0);
  const auto index = [&](Index at) {
    const Index rest = floor_mod(at, period);
    return rest < size ? rest : period - rest - (boundary == Boundary::kSymmetric ? 1 : 0);
  };
  const auto passes = [&](Index at) { return floor_mod(at - low, period) <= high - low; };
  const Index first = passes(0) ? 0 : std::min(index(low), index(high));
  return {first, (passes(size - 1) ? size - 1 : std::max(index(low), index(high))) - first + 1};
}

// `box` without `count` of its axes.
Box without_axes(Box box, std::size_t first, std::size_t count) {
  for (Shape* shape : {&box.start, &box.size})
    shape->erase(shape->begin() + static_cast<Index>(first), shape->begin() + static_cast<Index>(first + count));
  return box;
}

void insert_axis(Box& box, std::size_t axis, Index start, Index size) {
  box.start.insert(box.start.begin() + static_cast<Index>(axis), start);
  box.size.insert(box.size.begin() + static_cast<Index>(axis), size);
}

}  // namespace

Box window_of(const Array& view, const Array& base, const Box& box) {
  const auto& form = std::get<View::Strided>(checked(view.view).form);
  const std::size_t axes = strided_axes(view, base);
  Index first = 0;
  Index last = 0;
  for (std::size_t i = form.axis; i < form.axis + axes; ++i) {
    first = (first * view.shape[i]) + box.start[i];
    last = (last * view.shape[i]) + box.start[i] + box.size[i] - 1;
  }
  const auto [low, high] = std::minmax({form.start + (first * form.step), form.start + (last * form.step)});
  const auto [start, size] = indices_for(low, high, base.shape[form.axis], form.boundary);
  Box window = without_axes(box, form.axis, axes);
  insert_axis(window, form.axis, start, size);
  return window;
}

void for_each_window(const Array& view, const Array& base, const Box& box, std::size_t most_bytes,
                     const std::function<void(const Box&, const Box&)>& visit) {
  if (box.empty()) return;
  const Box window = window_of(view, base, box);
  if (window.count() <= most_bytes / size_of(base.type)) return visit(box, window);
  const auto axis = std::ranges::find_if(box.size, [](Index size) { return size > 1; }) - box.size.begin();
  Box half = box;
  half.size[axis] = box.size[axis] / 2;
  for_each_window(view, base, half, most_bytes, visit);
  half.start[axis] += half.size[axis];
  half.size[axis] = box.size[axis] - half.size[axis];
  for_each_window(view, base, half, most_bytes, visit);
}

void for_each_piece(const Array& base, const Box& window, const std::function<void(const Box&, const Box&)>& visit) {
  const Box whole = Box::whole(base.shape);
  visit(intersect(window, whole), window);
  for (std::size_t i = 0; i < whole.size.size(); ++i) {
    if (window.start[i] + window.size[i] <= whole.size[i]) continue;
    Box moved = window;
    moved.start[i] -= whole.size[i];
    visit(intersect(moved, whole), moved);
  }
}

Box places_of(const Array& view, const Array& places, const Box& box) {
  const std::size_t first = std::get<View::Gathered>(checked(view.view).form).axes.front();
  const std::size_t end = first + places.shape.size();
  return without_axes(without_axes(box, end, box.size.size() - end), 0, first);
}

Box row_of(const Array& view, const Array& places, const Box& box) {
  const std::vector<std::size_t>& axes = std::get<View::Gathered>(checked(view.view).form).axes;
  Box row = without_axes(box, axes.front(), places.shape.size());
  for (const std::size_t axis : axes) insert_axis(row, axis, 0, 1);
  return row;
}

void for_each_box_behind(const Program& program, const Pass& pass, ArrayId id, const Box& box,
                         const std::function<void(ArrayId, const Box&)>& visit) {
  const auto made = pass.card_views.find(id);
  if (made == pass.card_views.end()) return visit(id, box);
  if (box.empty()) return;
  const Array& array = program.arrays[id];
  const View& view = checked(array.view);
  const Array& base = program.arrays[view.bases[0]];
  const auto load = [&](ArrayId other, const Box& part) { for_each_box_behind(program, pass, other, part, visit); };
  const CardView::Way way = made->second.way;
  if (view.as<View::Gathered>() != nullptr) {
    const Array& places = program.arrays[view.bases[1]];
    const Box wanted = places_of(array, places, box);
    if (way == CardView::Way::kWhole) return load(view.bases[1], wanted);
    Box row = row_of(array, places, box);
    const std::size_t axis = view.as<View::Gathered>()->axes[0];
    for (Index left = volume(wanted.size); left > 0; left -= row.size[axis]) {
      row.size[axis] = std::min(left, base.shape[axis]);
      load(view.bases[0], row);
    }
  } else if (view.as<View::Strided>() != nullptr && way == CardView::Way::kWindows) {
    for_each_window(array, base, box, pass.view_window_bytes, [&](const Box& /*part*/, const Box& window) {
      for_each_piece(base, window, [&](const Box& piece, const Box& /*window*/) { load(view.bases[0], piece); });
    });
  }
}

}  // namespace ferry::detail
