#pragma once

#include "device/cuda/cuda_device.hpp"
#include "session/kernel_cache.hpp"

namespace ferry::detail {

/// Loads the kernel for it. Throws if that cannot be compiled.
StridedCopy load_strided_copy(Device& device, KernelCache& kernel_cache);

}  // namespace ferry::detail
