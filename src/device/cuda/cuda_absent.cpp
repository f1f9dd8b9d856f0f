// In place of the other files here, in a build without the CUDA Toolkit.
#include "device/cuda/cuda_device.hpp"

namespace ferry::detail {

GpuList list_gpus() { return {{}, "this ferry was built without the CUDA Toolkit"}; }

std::unique_ptr<Device> open_cuda_device(const GpuInfo& /*gpu*/, bool /*in_background*/,
                                         const LoadStridedCopy& /*load_copy*/) {
  fail("{}", list_gpus().why_none);
}

}  // namespace ferry::detail
