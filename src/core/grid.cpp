#include "core/grid.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {

Grid::Grid(Shape shape, Shape cell) : shape_(std::move(shape)), cell_(std::move(cell)) {
  for (std::size_t i = 0; i < shape_.size(); ++i) counts_.push_back(ceil_div(shape_[i], cell_[i]));
}

Grid Grid::of_slabs(const Shape& shape, Index elements, const Shape& unit) {
  Shape cell = shape;
  for (Index& length : cell) length = std::max<Index>(length, 1);
  for (std::size_t i = 0; i < cell.size() && volume(cell) > elements; ++i) {
    const Index step = unit.empty() ? 1 : unit[i];
    const Index whole = std::exchange(cell[i], 1);
    cell[i] = std::min(whole, std::max(step, elements / volume(cell) / step * step));
  }
  return {shape, cell};
}

Box Grid::cell(Index number) const {
  Box box{position_in(Box::whole(counts_), number), cell_};
  for (std::size_t i = 0; i < cell_.size(); ++i) box.start[i] *= cell_[i];
  return box;
}

std::vector<Index> Grid::touching(const Box& box) const {
  if (box.empty()) return {};
  std::vector<Index> numbers{0};
  for (std::size_t i = 0; i < cell_.size(); ++i) {
    std::vector<Index> next;
    for (const Index number : numbers) {
      for (Index at = box.start[i] / cell_[i]; at * cell_[i] < box.start[i] + box.size[i]; ++at) {
        next.push_back((number * counts_[i]) + at);
      }
    }
    numbers = std::move(next);
  }
  return numbers;
}

}  // namespace ferry::detail
