#include "store/shuffle.hpp"

#include <algorithm>

#include "core/simd.hpp"

namespace ferry {
namespace {

[[gnu::always_inline]] inline void interleave(std::byte* __restrict to, const std::byte* __restrict from,
                                              std::size_t count, std::size_t width) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t k = 0; k < width; ++k) to[(i * width) + k] = from[(k * count) + i];
  }
}

}  // namespace

FERRY_SIMD_CLONES void unshuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t element_bytes) {
  const std::size_t count = element_bytes == 0 ? 0 : from.size() / element_bytes;
  // The compiler vectorises the loop for each width that it knows.
  if (element_bytes == 2) {
    interleave(to, from.data(), count, 2);
  } else if (element_bytes == 4) {
    interleave(to, from.data(), count, 4);
  } else if (element_bytes == 8) {
    interleave(to, from.data(), count, 8);
  } else {
    interleave(to, from.data(), count, element_bytes);
  }
  const std::span rest = from.subspan(count * element_bytes);
  std::copy(rest.begin(), rest.end(), to + (count * element_bytes));
}

}  // namespace ferry
