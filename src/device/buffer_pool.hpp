#pragma once

#include "device/device.hpp"

namespace ferry::detail {

/// `device`, but up to `bytes` of freed buffers are kept for the next request of the same size. Allocating on a GPU,
/// and pinning host memory, take longer than a small job.
std::unique_ptr<Device> with_buffer_pool(std::shared_ptr<Device> device, std::size_t bytes);

}  // namespace ferry::detail
