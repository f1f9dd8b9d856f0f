#pragma once

#include <exception>

#include "io/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {

/// An HDF5 file that is being created. libhdf5 cannot let go of a file whose closing has failed, and crashes on it at
/// exit, so it writes through a driver that keeps errors from it. Hold the Lock for as long as it lives.
class NewFile {
 public:
  enum class Mode { kCreate, kReopen };
  NewFile(const fs::path& path, hid_t access, Mode mode = Mode::kCreate);

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): it is passed to C functions.
  /// Throws if a write has failed.
  void close();

  /// What the driver works on.
  struct State {
    File file;
    haddr_t allocated = 0;
    haddr_t end = 0;
    std::exception_ptr error{};
  };

 private:
  State state_;
  Handle id_;
};

}  // namespace ferry::detail::h5
