#include "formats/hdf5/hdf5.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "core/text.hpp"
#include "formats/hdf5/file_driver.hpp"
#include "formats/hdf5/plugins.hpp"
#include "system/stopwatch.hpp"

namespace ferry::detail::h5 {

std::recursive_mutex& library_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

namespace {
int lock_depth = 0;
}

Lock::Lock() : lock_(library_mutex(), std::try_to_lock) {
  // Finding a chunk holds it for less time than falling asleep takes.
  for (const Stopwatch waited; !lock_.owns_lock() && waited.seconds() < 1e-5;) static_cast<void>(lock_.try_lock());
  if (!lock_.owns_lock()) lock_.lock();
  if (lock_depth++ > 0) return;
  static std::once_flag prepared;
  std::call_once(prepared, prepare_library);
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  if (printer_ != nullptr) H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Lock::~Lock() {
  // A thread-safe libhdf5 does not release the errors that a thread leaves on its stack. At exit it then cannot close,
  // and prints "infinite loop closing library".
  if (--lock_depth == 0) H5Eclear2(H5E_DEFAULT);
  if (printer_ != nullptr) H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
}

std::string last_error() {
  Strings messages;
  const auto collect = [](unsigned, const H5E_error2_t* error, void* all) -> herr_t {
    static_cast<Strings*>(all)->emplace_back(error->desc == nullptr ? "" : error->desc);
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, collect, &messages);
  if (messages.empty()) return "libhdf5 gives no reason";
  constexpr std::string_view kSystemCause = "error message = '";
  const std::size_t at = messages.front().find(kSystemCause);
  if (at == std::string::npos) return messages.front();
  const std::string cause = messages.front().substr(at + kSystemCause.size());
  return cause.substr(0, cause.find('\''));
}

Handle::~Handle() {
  if (id_ < 0) return;
  const Lock lock;
  H5Idec_ref(id_);
}

void Handle::close(std::string_view doing) { check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)), doing); }

Handle access_properties() {
  Handle properties(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_file_locking(properties, false, true));
  return properties;
}

Handle open_file(const fs::path& path) {
  // The driver takes no locks. libhdf5's own setting stays as it is: before 1.14.4 linked files do not inherit it, and
  // a file that leads back to itself would then not open.
  static const hid_t properties = [] {
    const Handle made(H5Pcreate(H5P_FILE_ACCESS));
    use_reading_driver(made);
    return check(H5Pcopy(made));
  }();
  std::error_code missing;
  const bool is_file = fs::is_regular_file(path, missing);  // Opening a pipe would wait for ever.
  const hid_t id = is_file ? H5Fopen(path.c_str(), H5F_ACC_RDONLY, properties) : H5I_INVALID_HID;
  if (id >= 0) return Handle(id);
  const std::string reason = last_error();
  const File file(path, O_RDONLY | O_NONBLOCK);
  if (!is_file) fail("'{}' is not a file, nor a Zarr store", path.string());
  if (reason.starts_with("truncated file"))
    fail("'{}' is cut short; its copy or its writer did not finish ({})", path.string(), reason);
  if (reason.find("signature not found") != std::string::npos)
    fail("'{}' is not an HDF5 file, nor netCDF or TIFF", path.string());
  if (reason.starts_with('\'' + path.string())) fail("{}", reason);
  fail("cannot open '{}': {}", path.string(), reason);
}

fs::path file_of(hid_t object) {
  return get_name([&](char* name, std::size_t size) { return H5Fget_name(object, name, size); });
}

std::vector<hsize_t> to_sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

Handle make_space(const Shape& shape) {
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), to_sizes(shape).data(), nullptr));
}

Shape shape_of(hid_t space) {
  std::vector<hsize_t> sizes(static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space))));
  check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  return {sizes.begin(), sizes.end()};
}

}  // namespace ferry::detail::h5
