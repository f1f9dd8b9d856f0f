#include "formats/hdf5/open_for_writing.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <csignal>
#include "core/error.hpp"

namespace ferry::detail {
namespace {

// libhdf5 holds an exclusive lock while it writes, unless its locks are turned off.
bool is_locked(const File& file) {
  const bool is_refused = ::flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  ::flock(file.descriptor(), LOCK_UN);
  return is_refused;
}

// Linux refuses a lease for reading while anyone has the file open for writing. Network file systems refuse it for
// other reasons too. Only a file's owner may ask.
bool is_open_for_writing(const File& file) {
  constexpr std::array<unsigned long, 5> kLocal{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                                OVERLAYFS_SUPER_MAGIC};
  struct statfs system{};
  if (::fstatfs(file.descriptor(), &system) != 0 ||
      std::ranges::count(kLocal, static_cast<unsigned long>(system.f_type)) == 0)
    return false;
  // A writer that came meanwhile would send SIGIO, which ends a process. This signal is ignored.
  if (::fcntl(file.descriptor(), F_SETSIG, SIGURG) != 0) return false;
  if (::fcntl(file.descriptor(), F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
  ::fcntl(file.descriptor(), F_SETLEASE, F_UNLCK);
  return false;
}

bool is_held(const File& file) { return is_locked(file) || is_open_for_writing(file); }

}  // namespace

// The superblock is at 0, or after a user block of 512 bytes times a power of two.
WriterMark writer_mark(const File& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  constexpr std::size_t kVersion = 8;
  constexpr std::size_t kFlags = 11;
  std::array<char, kFlags + 1> start{};
  for (off_t at = 0; ::pread(file.descriptor(), start.data(), start.size(), at) == std::ssize(start);
       at = std::max<off_t>(512, 2 * at)) {
    if (!std::string_view(start.data(), start.size()).starts_with(kSignature)) continue;
    const int flags = start[kVersion] < 3 ? 0 : start[kFlags];
    return (flags & 4) != 0 ? WriterMark::kSwmrWriter : (flags & 1) != 0 ? WriterMark::kWriter : WriterMark::kNone;
  }
  return WriterMark::kNone;
}

std::string_view sign_of_writer(const fs::path& path) {
  const File file(path, O_RDONLY | O_NONBLOCK);
  if (is_held(file)) return kHeldByWriter;
  return writer_mark(file) == WriterMark::kNone ? "" : "has not been closed by its writer";
}

std::string check_writer(const fs::path& path) {
  const File file(path, O_RDONLY | O_NONBLOCK);
  if (writer_mark(file) == WriterMark::kSwmrWriter) {
    return fmt::format("'{}' has not been closed by its SWMR writer, and is read as the frames that it holds so far",
                       path.string());
  }
  if (is_held(file)) {
    fail(
        "'{}' {}, by this program or another, so it may lack data that it seems to have. Close it or wait for its "
        "writer; a program that only reads should open it in mode 'r'",
        path.string(), kHeldByWriter);
  }
  return {};
}

}  // namespace ferry::detail
