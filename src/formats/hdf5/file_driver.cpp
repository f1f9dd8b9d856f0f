#include "formats/hdf5/file_driver.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <algorithm>
#include <cstring>
#include <limits>
#include "formats/hdf5/open_for_writing.hpp"

namespace ferry::detail::h5 {
namespace {

// libhdf5 takes its address for that of a descriptor.
struct DriverHandle {
  int descriptor;
  bool is_growing;  // A SWMR writer flushes data without recording the new end.
};

struct ReadFile : H5FD_t, DriverHandle {
  std::shared_ptr<const File> file;
  struct stat status;
  haddr_t allocated;

  [[nodiscard]] haddr_t end() const {
    struct stat now = status;
    if (is_growing) ::fstat(descriptor, &now);
    return static_cast<haddr_t>(now.st_size);
  }
};

const ReadFile& read_file_of(const H5FD_t* file) { return *static_cast<const ReadFile*>(file); }

struct Deferral {
  const void* to;
  std::size_t bytes;
  DeferredRead read;
};
thread_local Deferral* deferral = nullptr;

// Exceptions must not cross libhdf5.
void push_error(hid_t minor) {
  H5Epush2(H5E_DEFAULT, "ferry", "reading driver", 0, H5E_ERR_CLS, H5E_VFL, minor, "%s",
           current_error().message().c_str());
}

H5FD_t* open_for_reading(const char* name, unsigned flags, hid_t /*access*/, haddr_t /*most*/) {
  try {
    if ((flags & (H5F_ACC_RDWR | H5F_ACC_CREAT)) != 0) fail("inputs are only read");
    auto opened = std::make_unique<ReadFile>();
    opened->file = std::make_shared<File>(name, O_RDONLY | O_NONBLOCK);  // Opening a pipe would wait for ever.
    opened->descriptor = opened->file->descriptor();
    if (::fstat(opened->descriptor, &opened->status) != 0 || !S_ISREG(opened->status.st_mode))
      fail("'{}' is not a file", name);
    // libhdf5 makes this test only for drivers that take locks.
    const WriterMark mark = writer_mark(*opened->file);
    if (mark == WriterMark::kWriter) {
      fail("'{}' is marked as open for writing. Wait for its writer, or if that has died, run 'h5clear -s' on the file",
           name);
    }
    opened->is_growing = mark == WriterMark::kSwmrWriter;
    return opened.release();
  } catch (...) {
    push_error(H5E_CANTOPENFILE);
    return nullptr;
  }
}

herr_t read_or_defer(H5FD_t* file, H5FD_mem_t type, hid_t /*transfer*/, haddr_t offset, std::size_t bytes, void* to) {
  const ReadFile& from = read_file_of(file);
  if (deferral != nullptr && type == H5FD_MEM_DRAW && to == deferral->to && bytes == deferral->bytes) {
    deferral->read = {from.file, offset};
    return 0;
  }
  try {
    // libhdf5 reads ahead of what it needs, and expects zeros past the end.
    const haddr_t end = from.end();
    const std::size_t there = std::min<haddr_t>(bytes, end - std::min(end, offset));
    from.file->read(to, there, offset);
    // A read may catch half of a write.
    std::vector<std::byte> again(from.is_growing && type != H5FD_MEM_DRAW ? there : 0);
    for (int tries = 0; !again.empty() && tries < 100; ++tries) {
      std::memcpy(again.data(), to, there);
      from.file->read(to, there, offset);
      if (std::memcmp(again.data(), to, there) == 0) break;
    }
    std::fill_n(static_cast<std::byte*>(to) + there, bytes - there, std::byte{});
    return 0;
  } catch (...) {
    push_error(H5E_READERROR);
    return -1;
  }
}

hid_t register_reading_driver() {
  H5FD_class_t driver = driver_class("ferry_reading", 71);
  driver.open = open_for_reading;
  driver.close = [](H5FD_t* file) { return delete static_cast<ReadFile*>(file), 0; };
  driver.cmp = [](const H5FD_t* a, const H5FD_t* b) {
    const auto key = [](const H5FD_t* file) {
      return std::pair(read_file_of(file).status.st_dev, read_file_of(file).status.st_ino);
    };
    return key(a) < key(b) ? -1 : key(a) == key(b) ? 0 : 1;
  };
  driver.query = [](const H5FD_t* file, unsigned long* features) {
    const bool may_read_ahead = file == nullptr || !read_file_of(file).is_growing;
    return *features = (may_read_ahead ? H5FD_FEAT_ACCUMULATE_METADATA | H5FD_FEAT_DATA_SIEVE : 0) |
                       H5FD_FEAT_POSIX_COMPAT_HANDLE,
           0;
  };
  // Only with the descriptor does libhdf5 look for linked files beside the true file of a symbolic link.
  driver.get_handle = [](H5FD_t* file, hid_t, void** handle) {
    return *handle = static_cast<DriverHandle*>(static_cast<ReadFile*>(file)), 0;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
    const ReadFile& from = read_file_of(file);
    return std::max(from.allocated, from.is_growing ? from.end() : 0);
  };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
    return static_cast<ReadFile*>(file)->allocated = end, 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) { return read_file_of(file).end(); };
  driver.read = read_or_defer;
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) { return -1; };
  return check(H5FDregister(&driver));
}

}  // namespace

H5FD_class_t driver_class(const char* name, [[maybe_unused]] int number) {
  H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
  driver.version = H5FD_CLASS_VERSION;
  driver.value = H5_VFD_RESERVED + number;  // The 256 from there on are free for private drivers.
#endif
  driver.name = name;
  driver.maxaddr = std::numeric_limits<off_t>::max();
  driver.fc_degree = H5F_CLOSE_WEAK;
  return driver;
}

void use_reading_driver(hid_t access) {
  static const hid_t driver = register_reading_driver();
  check(H5Pset_driver(access, driver, nullptr));
}

bool is_growing(hid_t object) {
  const Handle file(H5Iget_file_id(object));
  void* handle = nullptr;
  check(H5Fget_vfd_handle(file, H5P_DEFAULT, &handle));
  return static_cast<const DriverHandle*>(handle)->is_growing;
}

DeferredRead defer_read(const std::byte* to, std::size_t bytes, const std::function<void()>& call) {
  Deferral wanted{to, bytes, {}};
  const std::unique_ptr<Deferral, void (*)(Deferral*)> ending(deferral = &wanted,
                                                              [](Deferral*) { deferral = nullptr; });
  call();
  return wanted.read;
}

}  // namespace ferry::detail::h5
