#include "device/cpu/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "system/address_space.hpp"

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

Buffer allocate_guarded_pages(std::size_t bytes) {
  // A wide guard turns a stray index into a fault and not into another array's data.
  constexpr std::size_t kWidestGuard = std::size_t{16} << 20U;
  constexpr std::size_t kAllGuards = std::size_t{1} << 30U;
  constexpr std::size_t kLimitOverGuards = 32;
  constexpr std::size_t kRoomOverGuard = 32;
  // Each takes two of the 65,530 mappings that Linux allows. Neighbours without guards are one mapping.
  constexpr std::size_t kMostGuarded = 8192;
  static std::atomic<std::size_t> guard_bytes;
  static std::atomic<std::size_t> buffers;

  const std::size_t all = std::min(kAllGuards, address_space_limit().value_or(SIZE_MAX) / kLimitOverGuards);
  const std::size_t room = all - std::min(all, guard_bytes.load());
  const std::size_t guard =
      buffers < kMostGuarded ? std::clamp<std::size_t>(room / kRoomOverGuard, 1, kWidestGuard) : 0;
  Buffer pages = allocate_pages(guard == 0 ? std::max<std::size_t>(bytes, 1) : bytes, guard);
  guard_bytes += 2 * guard;
  ++buffers;
  const auto release = [guard, unmap = pages.get_deleter()](std::byte* data) {
    unmap(data);
    guard_bytes -= 2 * guard;
    --buffers;
  };
  return {pages.release(), release};
}

}  // namespace ferry::detail
