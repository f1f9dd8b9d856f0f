// The CUDA driver API, loaded at run time. Types and versioned names come from cuda.h.
#pragma once

#include <cuda.h>

#include <future>
#include <string_view>

#include "system/shared_library.hpp"

namespace ferry::detail::cuda {

// clang-format off
#define FERRY_DRIVER_FUNCTIONS(X)                                                                                    \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet)           \
  X(cuDeviceGetName) X(cuDeviceGetUuid_v2) X(cuDeviceGetPCIBusId) X(cuDeviceGetAttribute)                            \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxPushCurrent) X(cuMemGetInfo) X(cuMemAlloc)         \
  X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync)     \
  X(cuMemcpy2DAsync) X(cuMemcpy3DAsync) X(cuMemsetD8Async) X(cuMemsetD16Async) X(cuMemsetD32Async) X(cuStreamCreate) \
  X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) \
  X(cuEventSynchronize) X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuModuleGetGlobal)            \
  X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuLaunchKernel) X(cuLaunchHostFunc) X(cuEventQuery)                  \
  X(cuMemAllocManaged) X(cuPointerGetAttribute) X(cuDeviceTotalMem) X(cuStreamGetCtx) X(cuCtxPopCurrent)                \
  X(cuArray3DCreate) X(cuArrayDestroy) X(cuTexObjectCreate) X(cuTexObjectDestroy)
// clang-format on

struct Driver {
  FERRY_DRIVER_FUNCTIONS(FERRY_DECLARE_FUNCTION)
  /// Toolkit 13 names this cuEventElapsedTime_v2, which drivers before 12.8 lack. All have the plain name.
  decltype(&::cuEventElapsedTime) elapsed_time = nullptr;

  std::string path;
  CUresult started = CUDA_SUCCESS;

  Driver();
  /// Throws unless `result` is success. `doing` completes "CUDA failed to".
  void check(CUresult result, std::string_view doing) const;
};

/// Loads and starts the driver on first use. Throws if it cannot be loaded.
const Driver& driver();

/// A device's primary context: the one that the CUDA runtime and libraries use too.
class Context {
 public:
  /// In the background, the first call that needs the context waits for it, and throws if it has failed.
  explicit Context(int ordinal, bool in_background = false);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// The driver, with a context that is this thread's until this goes. The thread then has its own again.
  class Current {
   public:
    explicit Current(CUcontext context);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

    const Driver* operator->() const { return &driver(); }

   private:
    bool is_pushed_;
  };

  /// Every call goes through here: threads are shared between devices, and some are a caller's.
  [[nodiscard]] Current enter() const { return Current(handle()); }
  [[nodiscard]] CUcontext handle() const { return context_.get(); }
  [[nodiscard]] int attribute(CUdevice_attribute which) const;

 private:
  CUdevice device_ = 0;
  std::shared_future<CUcontext> context_;
  bool is_retained_ = false;
};

inline CUdeviceptr address_of(const std::byte* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
inline std::byte* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace ferry::detail::cuda
