#pragma once

#include "device/device.hpp"
#include "system/thread_pool.hpp"

namespace ferry::detail {

/// The host as a device. Its streams do their work inside each call, with the help of idle `threads`.
std::unique_ptr<Device> open_cpu_device(ThreadPool& thread_pool);

}  // namespace ferry::detail
