#include "device/cpu/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace ferry::detail {

Buffer allocate_pages(std::size_t bytes, std::size_t guard_bytes) {
  const auto in_pages = [](std::size_t size) {
    return static_cast<std::size_t>(round_up(static_cast<Index>(size), ::sysconf(_SC_PAGESIZE)));
  };
  const std::size_t guard = in_pages(guard_bytes);
  const std::size_t total = in_pages(bytes) + (2 * guard);
  void* mapping = ::mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  Buffer buffer(static_cast<std::byte*>(mapping) + guard, [=](std::byte*) { ::munmap(mapping, total); });
  if (::mprotect(buffer.get(), in_pages(bytes), PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  if (bytes >= std::size_t{4} << 20U) ::madvise(buffer.get(), bytes, MADV_HUGEPAGE);  // Only a hint.
  return buffer;
}

}  // namespace ferry::detail
