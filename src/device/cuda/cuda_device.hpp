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
  std::string why_none;    ///< The cause, if there is none.
  bool is_broken = false;  ///< Whether that is a driver which is installed and does not start.
  std::string driver;      ///< Its file, if it loads.
  int driver_version = 0;  ///< The newest CUDA that it runs: 12040 for 12.4.
};

/// The GPUs that this process sees. It creates no context.
GpuList list_gpus();

/// For a user who has left the choice of device to ferry. `cause` is a GpuList's.
inline std::string broken_driver_warning(const std::string& cause) {
  return "an NVIDIA driver is installed but does not start, so this runs on the CPU: " + cause;
}

/// Stream::copy in one launch, where the driver would need a call for each of very many rows or blocks.
using StridedCopy = std::function<void(Stream&, std::byte* to, const std::byte* from, const Runs&)>;
/// A stream calls it when it first needs one. The driver has to do if this is empty or throws.
using LoadStridedCopy = std::function<StridedCopy(Device&)>;

/// A context takes up to a second to make. In the background, only the device's name and target are there before it.
std::unique_ptr<Device> open_cuda_device(const GpuInfo& gpu, bool in_background = false,
                                         const LoadStridedCopy& load_copy = {});

}  // namespace ferry::detail
