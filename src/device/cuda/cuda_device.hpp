#pragma once

#include <string>
#include <vector>

#include "device/device.hpp"

namespace ferry::detail {

struct GpuInfo {
  int ordinal = 0;  ///< Among those that this process sees.
  std::string name;
  std::string uuid;    ///< The same in every process, whatever CUDA_VISIBLE_DEVICES says.
  std::string bus_id;  ///< `0000:3b:00.0`.
  std::string arch;    ///< `sm_90`.
  std::size_t bytes = 0;
};

struct GpuList {
  std::vector<GpuInfo> gpus;
  std::string why_none;  ///< The cause, if there is none.
};

/// The GPUs that this process sees. It creates no context.
GpuList list_gpus();

std::unique_ptr<Device> open_cuda_device(const GpuInfo& gpu);

}  // namespace ferry::detail
