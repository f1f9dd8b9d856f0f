// The one way to libhdf5. Not every build of it is thread-safe, so each use holds the Lock.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/box.hpp"
#include "core/error.hpp"
#include "system/file.hpp"

namespace ferry::detail::h5 {

std::recursive_mutex& library_mutex();

/// While one is held, libhdf5 prints no errors.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// The most specific message on libhdf5's error stack.
std::string last_error();

/// Throws if `result` is negative. `doing` completes "cannot".
template <class Result>
Result check(Result result, std::string_view doing = "use libhdf5") {
  if (static_cast<long long>(result) < 0) fail("cannot {}: {}", doing, last_error());
  return result;
}

/// An identifier of any kind, closed with its owner.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id, std::string_view doing = "use libhdf5") : id_(check(id, doing)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): it is passed to C functions.
  /// Closes now, and throws if that fails: closing a file is when it is written.
  void close(std::string_view doing);

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// File access without libhdf5's locks, which many cluster file systems lack.
Handle access_properties();
/// Opens an existing file for reading, or says in plain words why it cannot.
Handle open_file(const fs::path& path);
/// The file that `object` is in, which after an external link is not the one that was opened.
fs::path file_of(hid_t object);

std::vector<hsize_t> to_sizes(const Shape& shape);
Handle make_space(const Shape& shape);
Shape shape_of(hid_t space);

/// Calls one of the functions that are asked for a name's length first, and then for the name.
template <class Get>
std::string get_name(Get get) {
  std::string name(static_cast<std::size_t>(check(get(nullptr, 0))), '\0');
  check(get(name.data(), name.size() + 1));
  return name;
}

}  // namespace ferry::detail::h5
