// The file driver through which libhdf5 reads inputs. It takes no locks, and lets ferry do a chunk's read after it has
// left libhdf5, at the very address that libhdf5 would have read. The caller holds the h5::Lock.
#pragma once

#include <functional>
#include <memory>
#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {

/// What ferry's file drivers have in common. Each has a `number` of its own, below 256.
H5FD_class_t driver_class(const char* name, int number);

/// Makes files that are opened with these access properties use the driver, and so the files that they lead to.
void use_reading_driver(hid_t access);

/// Whether a SWMR writer had the file of `object` when that was opened.
bool is_growing(hid_t object);

/// A read that libhdf5 has asked for, and that has not been done.
struct DeferredRead {
  std::shared_ptr<const File> file;  ///< Null if there was none.
  std::size_t offset = 0;
};

/// Calls into libhdf5. If that reads `bytes` of raw data straight to `to`, the read is left to the caller.
DeferredRead defer_read(const std::byte* to, std::size_t bytes, const std::function<void()>& call);

}  // namespace ferry::detail::h5
