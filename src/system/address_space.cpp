#include "system/address_space.hpp"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

namespace ferry::detail {

std::optional<std::size_t> address_space_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

std::size_t address_space_left() {
  const std::optional<std::size_t> limit = address_space_limit();
  if (!limit) return SIZE_MAX;
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return *limit - std::min(*limit, pages * static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)));
}

// glibc gives each thread an arena of 64 MiB, and a stack as large as `ulimit -s`, which sites raise for Fortran.
void economise_on_address_space() {
  constexpr std::size_t kArenaBytes = std::size_t{64} << 20U;
  constexpr std::size_t kUsualStackBytes = std::size_t{8} << 20U;
  constexpr std::size_t kLimitOverArenas = 16;
  constexpr std::size_t kLimitOverStack = 512;
  const std::optional<std::size_t> limit = address_space_limit();
  if (!limit) return;
  ::mallopt(M_ARENA_MAX, static_cast<int>(std::clamp<std::size_t>(*limit / kLimitOverArenas / kArenaBytes, 1, 1024)));

  pthread_attr_t attributes;
  if (::pthread_getattr_default_np(&attributes) != 0) return;
  std::size_t stack_bytes = 0;
  ::pthread_attr_getstacksize(&attributes, &stack_bytes);
  ::pthread_attr_setstacksize(&attributes, std::min(stack_bytes, std::max(kUsualStackBytes, *limit / kLimitOverStack)));
  ::pthread_setattr_default_np(&attributes);
  ::pthread_attr_destroy(&attributes);
}

}  // namespace ferry::detail
