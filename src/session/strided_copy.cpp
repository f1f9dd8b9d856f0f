#include "session/strided_copy.hpp"

#include <bit>

#include "session/box_kernels.hpp"

namespace ferry::detail {
namespace {

// The bytes that a thread moves at once. A GPU faults unless each address is a multiple of that.
std::size_t widest_word(const std::byte* to, const std::byte* from, const Runs& runs) {
  std::size_t bits = kMaxElementBytes | runs.bytes | reinterpret_cast<std::uintptr_t>(to + runs.to) |
                     reinterpret_cast<std::uintptr_t>(from + runs.from);
  for (const Runs::Loop& loop : runs.loops) bits |= loop.to_stride | loop.from_stride;
  return std::size_t{1} << static_cast<unsigned>(std::countr_zero(bits));
}

}  // namespace

// It is a view whose one picked axis has a single position.
StridedCopy load_strided_copy(Device& device, KernelCache& kernel_cache) {
  const std::shared_ptr<const Kernel> kernel = load_box_kernel(
      {.file = "pick_elements", .pointers = 3, .layout = "PickLayout", .layout_bytes = sizeof(fx::PickLayout)}, device,
      kernel_cache);
  return [kernel](Stream& stream, std::byte* to, const std::byte* from, const Runs& runs) {
    const std::size_t word = widest_word(to, from, runs);
    const auto words = [&](std::size_t bytes) { return static_cast<Index>(bytes / word); };
    fx::PickLayout layout{.count = words(runs.bytes), .element_bytes = static_cast<int>(word), .picked_rank = 1};
    layout.picked[0] = {1, 0};
    layout.axes[layout.rank++] = {layout.count, 1, 1, 0};
    const std::size_t inner = std::min<std::size_t>(runs.loops.size(), fx::kMaxBoxAxes - 1);
    for (const Runs::Loop& loop : std::span(runs.loops).first(inner)) {
      layout.axes[layout.rank++] = {static_cast<Index>(loop.count), words(loop.to_stride), words(loop.from_stride), 0};
      layout.count *= static_cast<Index>(loop.count);
    }
    runs.for_each(
        [&](std::size_t to_at, std::size_t from_at) {
          launch_with(stream, *kernel, over_elements(layout.count), to + to_at, from + from_at, from, layout);
        },
        inner);
  };
}

}  // namespace ferry::detail
