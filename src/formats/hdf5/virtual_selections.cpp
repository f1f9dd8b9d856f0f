#include "formats/hdf5/virtual_selections.hpp"

namespace ferry::detail::h5 {
namespace {

// Its size is 0 along an axis that has no end.
std::optional<Box> bounds_of(hid_t space) {
  std::vector<hsize_t> first(shape_of(space).size());
  std::vector<hsize_t> last = first;
  if (H5Sget_select_bounds(space, first.data(), last.data()) < 0) return std::nullopt;
  Box bounds{{first.begin(), first.end()}, {}};
  for (std::size_t i = 0; i < first.size(); ++i)
    bounds.size.push_back(last[i] >= hsize_t{1} << 60U ? 0 : static_cast<Index>(last[i] - first[i] + 1));
  return bounds;
}

}  // namespace

std::optional<std::vector<Picks>> picks_of(hid_t space, const Shape& shape, bool& is_unlimited) {
  std::vector<Picks> picks;
  if (H5Sget_select_type(space) == H5S_SEL_ALL) {
    for (const Index size : shape) picks.push_back(Picks::all(size));
    return picks;
  }
  if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0 ||
      H5Sget_simple_extent_ndims(space) != std::ssize(shape)) {
    return std::nullopt;
  }
  std::vector<hsize_t> start(shape.size());
  std::vector<hsize_t> stride = start;
  std::vector<hsize_t> count = start;
  std::vector<hsize_t> block = start;
  check(H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data()));
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const bool is_range = count[i] == 1 || stride[i] == block[i];
    const bool is_endless = count[i] == H5S_UNLIMITED || block[i] == H5S_UNLIMITED;
    is_unlimited = is_unlimited || is_endless;
    if (!is_range && block[i] != 1) return std::nullopt;
    Picks& axis = picks.emplace_back(Picks{static_cast<Index>(start[i]), is_range ? 1 : static_cast<Index>(stride[i])});
    const Index room = ceil_div(std::max<Index>(0, shape[i] - axis.start), axis.step);
    axis.count = is_endless ? room : static_cast<Index>(count[i] * block[i]);
    if (axis.count > room) return std::nullopt;
  }
  return picks;
}

std::vector<Picks> picks_around(hid_t space, const Shape& shape) {
  bool is_unlimited = false;
  if (auto picks = picks_of(space, shape, is_unlimited)) return std::move(*picks);
  const std::optional<Box> bounds = bounds_of(space);
  std::vector<Picks> picks;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    Picks& axis = picks.emplace_back(Picks::all(shape[i]));
    if (!bounds || bounds->size.size() != shape.size()) continue;
    axis.start = std::clamp<Index>(bounds->start[i], 0, shape[i]);
    axis.count = std::min(shape[i] - axis.start, bounds->size[i] > 0 ? bounds->size[i] : shape[i]);
  }
  return picks;
}

Shape shape_mapped_from(hid_t taken, hid_t place, Shape shape) {
  if (shape.empty()) return shape;
  if (H5Sget_select_type(taken) == H5S_SEL_ALL) {  // The file does not record the shape that "all" once had.
    const Index wanted = H5Sget_select_npoints(place);
    const Index frame = volume({shape.begin() + 1, shape.end()});
    if (frame > 0 && wanted % frame == 0) shape[0] = std::max(shape[0], wanted / frame);
    return shape;
  }
  const std::optional<Box> bounds = bounds_of(taken);
  for (std::size_t i = 0; bounds && i < std::min(shape.size(), bounds->size.size()); ++i) {
    if (bounds->size[i] > 0) shape[i] = std::max(shape[i], bounds->start[i] + bounds->size[i]);
  }
  return shape;
}

}  // namespace ferry::detail::h5
