#include "formats/hdf5/spaces.hpp"

namespace ferry::detail::h5 {

bool can_grow(hid_t dataset, std::size_t axis) {
  const Handle space(H5Dget_space(dataset));
  std::vector<hsize_t> most(shape_of(space).size());
  check(H5Sget_simple_extent_dims(space, nullptr, most.data()));
  return axis < most.size() && most[axis] == H5S_UNLIMITED;
}

void select_box(hid_t space, const Box& box) {
  if (box.size.empty()) return;
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, to_sizes(box.start).data(), nullptr, to_sizes(box.size).data(),
                            nullptr));
}

}  // namespace ferry::detail::h5
