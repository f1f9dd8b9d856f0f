#include "system/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "core/error.hpp"
#include "core/text.hpp"

namespace ferry::detail {

File::File(fs::path path, int flags)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("cannot open '{}': {}", path_.string(), os_error(errno));
}

File::~File() { ::close(descriptor_); }

void File::read(void* to, std::size_t bytes, std::size_t offset) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t got =
        ::pread(descriptor_, static_cast<char*>(to) + done, bytes - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail("cannot read '{}': {}", path_.string(), os_error(errno));
    if (got == 0) fail("'{}' is cut short: it ends before byte {}", path_.string(), offset + bytes);
    done += static_cast<std::size_t>(got);
  }
}

void File::write(const void* from, std::size_t bytes, std::size_t offset) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t put =
        ::pwrite(descriptor_, static_cast<const char*>(from) + done, bytes - done, static_cast<off_t>(offset + done));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) fail("cannot write '{}': {}", path_.string(), os_error(errno));
    done += static_cast<std::size_t>(put);
  }
}

std::size_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail("cannot read '{}': {}", path_.string(), os_error(errno));
  return static_cast<std::size_t>(status.st_size);
}

void File::sync() const {
  // EINVAL: the file system has nothing to sync for this kind of file.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail("cannot write '{}': {}", path_.string(), os_error(errno));
}

void File::truncate(std::size_t bytes) const {
  if (::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0)
    fail("cannot write '{}': {}", path_.string(), os_error(errno));
}

void rename_file(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail("cannot rename '{}': {}", from.string(), os_error(errno));
}

void rename_durably(const fs::path& from, const fs::path& to) {
  rename_file(from, to);
  File(fs::absolute(to).parent_path(), O_RDONLY).sync();
}

File::Lock File::lock() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return Lock::kTaken;
  return errno == EWOULDBLOCK ? Lock::kHeldByAnother : Lock::kUnsupported;
}

bool File::is_at_its_path() const {
  struct stat named{};
  struct stat open{};
  return ::stat(path_.c_str(), &named) == 0 && ::fstat(descriptor_, &open) == 0 && named.st_ino == open.st_ino;
}

void look_again_for(const fs::path& path) {
  if (std::error_code missing; fs::exists(path, missing)) return;
  fs::path folder;
  for (const fs::path& part : fs::absolute(path).parent_path()) {
    if (const int opened = ::open((folder /= part).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); opened >= 0)
      ::close(opened);
  }
}

std::string with_plain_folders(const std::string& pattern) {
  std::size_t plain = 0;
  std::error_code missing;
  for (std::size_t end = pattern.find('/', 1); end != std::string::npos && fs::exists(pattern.substr(0, end), missing);
       end = pattern.find('/', end + 1))
    plain = end;
  std::string escaped;
  for (const char c : pattern.substr(0, plain)) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped + pattern.substr(plain);
}

std::string read_file(const fs::path& path) {
  const File file(path, O_RDONLY);
  std::string text;
  for (std::size_t size = 0;;) {
    text.resize(size + 65536);
    const ssize_t got = ::read(file.descriptor(), text.data() + size, text.size() - size);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail("cannot read '{}': {}", path.string(), os_error(errno));
    size += static_cast<std::size_t>(got);
    if (got == 0) {
      text.resize(size);
      return text;
    }
  }
}

std::string first_bytes_of(const fs::path& path, std::size_t count) {
  const File file(path, O_RDONLY);
  std::string bytes(std::min(count, file.size()), '\0');
  file.read(bytes.data(), bytes.size(), 0);
  return bytes;
}

void write_file(const fs::path& path, std::string_view text) {
  const File file(path, O_WRONLY | O_CREAT | O_TRUNC);
  while (!text.empty()) {  // Not File::write: the path may be a pipe.
    const ssize_t put = ::write(file.descriptor(), text.data(), text.size());
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) fail("cannot write '{}': {}", path.string(), os_error(errno));
    text.remove_prefix(static_cast<std::size_t>(put));
  }
}

void write_in_place(const fs::path& path, std::string_view bytes) {
  const File file(path, O_WRONLY | O_CREAT);
  file.write(bytes.data(), bytes.size(), 0);
  if (file.size() > bytes.size()) file.truncate(bytes.size());
}

void make_folders(const fs::path& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  if (error) fail("cannot create the folder '{}': {}", path.string(), error.message());
}

std::string file_stamp(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) fail("cannot open '{}': {}", path.string(), os_error(errno));
  if (S_ISDIR(status.st_mode)) {
    // The order of a listing plays no part in a sum.
    std::uint64_t count = 0;
    std::uint64_t sum = 0;
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(path, fs::directory_options::follow_directory_symlink)) {
      if (entry.is_directory()) continue;
      sum += std::stoull(digest(file_stamp(entry.path()).substr(path.native().size())).substr(0, 16), nullptr, 16);
      ++count;
    }
    return fmt::format("{} {} files {:016x}", path.string(), count, sum);
  }
  return fmt::format("{} {} {}.{:09}", path.string(), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

fs::path true_path(const fs::path& path) {
  fs::path target = fs::absolute(path);
  std::error_code error;
  // weakly_canonical leaves a link alone if nothing is at its end yet.
  for (int hops = 0; hops < 40 && fs::is_symlink(target, error); ++hops)
    target = target.parent_path() / fs::read_symlink(target);
  // That is slower than canonical, which will do if the folder exists.
  if (const fs::path name = target.filename(); name != "." && name != ".." && !name.empty()) {
    if (const fs::path folder = fs::canonical(target.parent_path(), error); !error) return folder / name;
  }
  const fs::path resolved = fs::weakly_canonical(target, error);
  return error ? target.lexically_normal() : resolved;
}

TemporaryFolder::TemporaryFolder(const fs::path& prefix) {
  make_folders(prefix.parent_path());
  std::string name = prefix.string() + "XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    fail("cannot create a folder in '{}': {}", prefix.parent_path().string(), os_error(errno));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace ferry::detail
