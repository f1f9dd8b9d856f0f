#pragma once

#include <algorithm>

#include "pipeline/invoker.hpp"

namespace ferry::detail {

// As a float or a double, this byte repeated is a huge number, so a stray read shows in the result too.
inline constexpr std::byte kGuardByte{0x7b};

/// A part of an array between two guards, on the host and on the device.
class Guarded {
 public:
  Guarded(Device& device, const Array& array, const Box& largest) : element_bytes_(size_of(array.type)) {
    // Wide enough for an index that is a whole block out along the slowest dim.
    const Index layer = largest.empty() || largest.size.empty() ? 1 : volume(largest.size) / largest.size[0];
    guard_ = static_cast<std::size_t>(
        round_up(std::clamp<Index>(32 * layer * static_cast<Index>(element_bytes_), 65536, 1 << 24), 256));
    host_ = device.allocate_host((2 * guard_) + (largest.count() * element_bytes_));
    device_ = device.allocate((2 * guard_) + (largest.count() * element_bytes_));
  }

  /// Leaves room for `box`, for the caller to fill through `data`.
  void reset(const Box& box) {
    box_ = box;
    std::fill_n(host_.get(), total(), kGuardByte);
  }
  void upload(Stream& stream) const { stream.copy_in(device_.get(), host_.get(), total()); }
  /// A host function has written to the host's copy, guards included.
  void download(Stream& stream, bool host_is_newer) const {
    if (!host_is_newer) stream.copy_out(host_.get(), device_.get(), total());
  }

  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] std::byte* data() const { return host_.get() + guard_; }
  [[nodiscard]] std::size_t bytes() const { return box_.count() * element_bytes_; }
  [[nodiscard]] SlotMemory memory() const { return {device_.get() + guard_, data(), bytes(), true}; }

  /// Where the guards have been written, in words; empty if they have not.
  [[nodiscard]] std::string damage() const {
    const auto is_changed = [](std::byte byte) { return byte != kGuardByte; };
    const auto elements = [&](std::ptrdiff_t bytes) {
      return counted(ceil_div(bytes, static_cast<Index>(element_bytes_)), "element");
    };
    const auto after =
        std::find_if(std::reverse_iterator(host_.get() + total()), std::reverse_iterator(data() + bytes()), is_changed);
    if (after.base() != data() + bytes())
      return fmt::format("up to {} past its end", elements(after.base() - (data() + bytes())));
    const std::byte* before = std::find_if(host_.get(), data(), is_changed);
    return before == data() ? "" : fmt::format("up to {} before its start", elements(data() - before));
  }

 private:
  [[nodiscard]] std::size_t total() const { return (2 * guard_) + bytes(); }

  std::size_t element_bytes_;
  std::size_t guard_;
  Box box_;
  Buffer host_;
  Buffer device_;
};

}  // namespace ferry::detail
