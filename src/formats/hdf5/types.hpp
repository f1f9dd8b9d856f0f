// HDF5's datatypes and ferry's. The caller holds the h5::Lock.
#pragma once

#include "core/dtype.hpp"
#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {

/// How to get a dataset's elements into memory.
struct ElementType {
  DType type = DType::kFloat32;
  /// What to ask libhdf5 for. It never changes a value: an unusual width is only widened.
  Handle memory;
  bool is_as_stored = false;  ///< Whether that is the stored form, so that the file's bytes can be used as they are.
  bool is_swapped = false;    ///< Whether that form has the other byte order.
  Shape axes;                 ///< Of an element that is itself an array, or a record's bytes.
  std::string record;         ///< As in DatasetInfo.
  bool is_widened_float = false;  ///< Whether it needs a wider type than IEEE's of its size.
};

/// The type of the elements, or of their member `field`. Throws for one that is not made of numbers, saying what it is.
ElementType element_type(hid_t stored, const std::string& field = {});

/// The type that h5py would store for `type`.
Handle make_type(DType type);

}  // namespace ferry::detail::h5
