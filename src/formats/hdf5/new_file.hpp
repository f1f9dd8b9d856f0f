#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>

#include "formats/hdf5/hdf5.hpp"

namespace ferry::detail::h5 {

/// Parts of a file: the length of each, by its offset.
using Extents = std::map<std::size_t, std::size_t>;

/// An HDF5 file that is being created. libhdf5 cannot let go of a file whose closing has failed, and crashes on it at
/// exit, so it writes through a driver that keeps errors from it. Hold the Lock for as long as it lives.
class NewFile {
 public:
  enum class Mode { kCreate, kReopen };
  NewFile(const fs::path& path, hid_t access, Mode mode = Mode::kCreate, hid_t creation = H5P_DEFAULT);

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): it is passed to C functions.
  void throw_if_failed() const;
  /// These two throw if a write has failed.
  void flush();
  void close();

  /// Calls `write`, which writes only datasets' values, and notes where those go.
  void write_bulk(const std::function<void()>& write);
  [[nodiscard]] const Extents& bulk() const { return state_.bulk; }

  /// What the driver works on.
  struct State {
    File file;
    haddr_t allocated = 0;
    haddr_t end = 0;
    std::exception_ptr error{};
    bool is_in_bulk = false;
    Extents bulk{};
  };

 private:
  State state_;
  Handle id_;
};

/// While the result lives, libhdf5 loads no plugin. Ferry encodes its chunks, so none need have a say in a new dataset.
/// H5Pset_filter loads one too, which then stays.
[[nodiscard]] std::shared_ptr<void> pause_plugins();

}  // namespace ferry::detail::h5
