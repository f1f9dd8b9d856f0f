// Preloaded into ferry, it behaves as a cluster's file system or memory may.
//   NO_FLOCK      flock fails with ENOSYS
//   WRITE_BEHIND  other processes see writes to pieces and scratch arrays only after fsync or close
//   OPEN_LOG      a file that gets the rank and the path of each open
//   MISSING_LOG   the same for each look at a path that is not there
//   NEW_AT        the number of the allocation of 64 KiB or more that fails, on the rank NEW_RANK
//   NEW_ABOVE     every allocation of more bytes fails
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <new>
#include <string>
#include <vector>

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace {

long number(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : std::strtol(text, nullptr, 10);
}

void note(const char* log, const char* path) {
  const char* name = std::getenv(log);
  if (name == nullptr) return;
  const int before = errno;
  const int file = REAL(open)(name, O_WRONLY | O_APPEND | O_CREAT, 0600);
  dprintf(file, "%ld %s\n", number("OMPI_COMM_WORLD_RANK"), path);
  REAL(close)(file);
  errno = before;
}

template <class Result>
Result looked_up(const char* path, Result result, Result failure) {
  if (result == failure && errno == ENOENT) note("MISSING_LOG", path);
  return result;
}

bool is_held_back(int file) {
  if (number("WRITE_BEHIND") == 0) return false;
  std::error_code unknown;
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), unknown);
  return path.find(".chunks/pieces") != std::string::npos || path.find(".scratch/") != std::string::npos;
}

struct Held {
  std::mutex mutex;
  std::map<int, std::vector<std::pair<off_t, std::string>>> writes;
};

Held& held() {
  static Held all;
  return all;
}

void write_out(int file) {
  if (!is_held_back(file)) return;
  const std::lock_guard lock(held().mutex);
  for (const auto& [offset, data] : held().writes[file]) REAL(pwrite)(file, data.data(), data.size(), offset);
  held().writes.erase(file);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,cert-dcl50-cpp): these replace libc's.
extern "C" {

int flock(int file, int operation) noexcept {
  if (number("NO_FLOCK") == 0) return REAL(flock)(file, operation);
  errno = ENOSYS;
  return -1;
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = (flags & O_CREAT) != 0 ? va_arg(rest, int) : 0;
  va_end(rest);
  note("OPEN_LOG", path);
  return looked_up(path, REAL(open)(path, flags, mode), -1);
}

int stat(const char* path, struct stat* status) noexcept {
  return looked_up(path, fstatat(AT_FDCWD, path, status, 0), -1);
}

int lstat(const char* path, struct stat* status) noexcept {
  return looked_up(path, fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW), -1);
}

ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  if (!is_held_back(file)) return REAL(pwrite)(file, data, bytes, offset);
  const std::lock_guard lock(held().mutex);
  held().writes[file].emplace_back(offset, std::string(static_cast<const char*>(data), bytes));
  return static_cast<ssize_t>(bytes);
}

ssize_t pread(int file, void* data, size_t bytes, off_t offset) {
  if (!is_held_back(file)) return REAL(pread)(file, data, bytes, offset);
  char* to = static_cast<char*>(data);
  std::fill_n(to, bytes, 0);
  const std::lock_guard lock(held().mutex);
  REAL(pread)(file, data, bytes, offset);
  for (const auto& [start, text] : held().writes[file]) {
    const off_t end = std::min<off_t>(offset + static_cast<off_t>(bytes), start + std::ssize(text));
    for (off_t at = std::max(offset, start); at < end; ++at) to[at - offset] = text[at - start];
  }
  return static_cast<ssize_t>(bytes);
}

int fsync(int file) {
  write_out(file);
  return REAL(fsync)(file);
}

int close(int file) {
  write_out(file);
  return REAL(close)(file);
}
}

void* operator new(std::size_t bytes) {
  static std::atomic<long> count;
  if (bytes >= 65536 && number("NEW_RANK") == number("OMPI_COMM_WORLD_RANK") && ++count == number("NEW_AT")) {
    note("NEW_LOG", "failed");
    throw std::bad_alloc();
  }
  if (bytes >= 65536 && number("NEW_ABOVE") > 0 && static_cast<long>(bytes) > number("NEW_ABOVE"))
    throw std::bad_alloc();
  void* memory = std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name,cert-dcl50-cpp)
