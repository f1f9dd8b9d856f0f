#include "device/cuda/driver.hpp"

#include "core/error.hpp"

namespace ferry::detail::cuda {

Driver::Driver() {
  const SharedLibrary library({"libcuda.so.1"});
  FERRY_DRIVER_FUNCTIONS(FERRY_BIND_FUNCTION)
  library.bind(elapsed_time, "cuEventElapsedTime");
  path = library.path();
  started = cuInit(0);
}

void Driver::check(CUresult result, std::string_view doing) const {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS || cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    fail("CUDA failed to {}: error {}", doing, static_cast<int>(result));
  }
  fail("CUDA failed to {}: {} ({}){}", doing, text, name,
       result == CUDA_ERROR_OUT_OF_MEMORY ? "; run it again with a lower --memory, which keeps the saved work" : "");
}

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

Context::Context(int ordinal, bool in_background) {
  driver().check(driver().cuDeviceGet(&device_, ordinal), "find the GPU");
  context_ = std::async(in_background ? std::launch::async : std::launch::deferred, [this] {
    CUcontext context = nullptr;
    driver().check(driver().cuDevicePrimaryCtxRetain(&context, device_), "open the GPU");
    is_retained_ = true;
    return context;
  });
  if (!in_background) context_.get();
}

Context::~Context() {
  context_.wait();
  if (is_retained_) driver().cuDevicePrimaryCtxRelease(device_);
}

// It cannot fail for a live context but by repeating an earlier fault, which the next call reports too.
Context::Current::Current(CUcontext context) : is_pushed_(driver().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}

Context::Current::~Current() {
  CUcontext popped = nullptr;
  if (is_pushed_) driver().cuCtxPopCurrent(&popped);
}

int Context::attribute(CUdevice_attribute which) const {
  int value = 0;
  driver().check(driver().cuDeviceGetAttribute(&value, which, device_), "describe the GPU");
  return value;
}

}  // namespace ferry::detail::cuda
