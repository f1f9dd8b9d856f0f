#pragma once

#include "io/conversion.hpp"
#include "session/kernel_cache.hpp"

namespace ferry::detail {

/// Launches kernels/convert.cuh, which is built when the first one is made.
class GpuConverter {
 public:
  GpuConverter(Device& device, KernelCache& kernel_cache);

  /// `runs` counts elements, and has under 2^31 of them. All pointers are the device's. The word at `doubt` is set if a
  /// value is left to the host.
  void convert(Stream& stream, const Conversion& conversion, std::byte* to, const std::byte* from, const Runs& runs,
               std::byte* doubt) const;

 private:
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace ferry::detail
