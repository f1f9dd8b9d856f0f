#pragma once

#include "device/cuda/driver.hpp"
#include "device/device.hpp"

namespace ferry::cuda {

std::unique_ptr<Stream> make_stream(const Context& context);
std::unique_ptr<Event> make_event(const Context& context);

}  // namespace ferry::cuda
