#pragma once

#include "device/cuda/cuda_device.hpp"
#include "device/cuda/driver.hpp"

namespace ferry::detail::cuda {

std::unique_ptr<Stream> make_stream(const Context& context, std::function<StridedCopy()> load_copy);
std::unique_ptr<Stream> borrow_stream(const Context& context, CUstream stream);
std::unique_ptr<Event> make_event(const Context& context);

}  // namespace ferry::detail::cuda
