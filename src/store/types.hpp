// HDF5's datatypes and ferry's. The caller holds the h5::Lock.
#pragma once

#include "core/dtype.hpp"
#include "store/hdf5.hpp"

namespace ferry::h5 {

/// How to get a dataset's elements into memory.
struct ElementType {
  DType type = DType::kFloat32;
  /// What to ask libhdf5 for. It never changes a value: an unusual width is only widened.
  Handle memory;
  bool is_as_stored = false;  ///< Whether that is the stored form, so that the file's bytes can be used as they are.
  bool is_swapped = false;    ///< Whether that form has the other byte order.
};

/// Throws for a type that is no number, saying what it is.
ElementType element_type(hid_t stored);

/// The type that h5py would store for `type`.
Handle make_type(DType type);

}  // namespace ferry::h5
