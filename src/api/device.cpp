#include <unistd.h>

#include <mutex>

#include "api/state.hpp"
#include "cluster/host.hpp"
#include "device/buffer_pool.hpp"
#include "device/cpu/cpu_device.hpp"
#include "device/cuda/cuda_device.hpp"
#include "trace/trace.hpp"

namespace ferry {
namespace detail {
namespace {

DeviceInfo info_of(const GpuInfo& gpu) { return {true, gpu.ordinal, gpu.name, gpu.uuid, gpu.arch, gpu.bytes}; }

DeviceInfo cpu_info() {
  return {.name = "cpu", .memory_bytes = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE))};
}

// There is one state for each device at a time, so that two handles to it are equal. The CPU is -1.
ferry::Device open_once(int ordinal, const std::function<void(DeviceState&)>& open) {
  trace::follow_environment();
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<DeviceState>> all;
  const std::lock_guard lock(mutex);
  std::shared_ptr<DeviceState> state = all[ordinal].lock();
  if (!state) {
    open(*(state = std::make_shared<DeviceState>()));
    state->pool = with_buffer_pool(state->device, std::size_t{64} << 20U, std::size_t{64} << 20U);
    all[ordinal] = state;
    library_log().info("ferry: opened " + state->device->name());
  }
  return Handles::make<ferry::Device>(state);
}

}  // namespace

const Log& library_log() {
  static const Log log(verbosity_from_environment().value_or(Verbosity::kQuiet), stderr);
  return log;
}

}  // namespace detail

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices;
  for (const detail::GpuInfo& gpu : detail::list_gpus().gpus) devices.push_back(detail::info_of(gpu));
  devices.push_back(detail::cpu_info());
  return devices;
}

Device Device::cpu() {
  return detail::open_once(-1, [](detail::DeviceState& state) {
    state.info = detail::cpu_info();
    state.thread_pool = std::make_unique<detail::ThreadPool>(
        std::min(static_cast<int>(detail::allowed_cores().size()), detail::core_quota()));
    state.device = detail::open_cpu_device(*state.thread_pool);
  });
}

Device Device::cuda(int ordinal) {
  const detail::GpuList list = detail::list_gpus();
  if (ordinal < 0 || ordinal >= std::ssize(list.gpus)) {
    detail::refuse(
        {}, "there is no GPU {}: {}", ordinal,
        list.gpus.empty() ? list.why_none : "this process sees " + detail::counted(std::ssize(list.gpus), "GPU"));
  }
  return detail::open_once(ordinal, [&](detail::DeviceState& state) {
    const detail::GpuInfo& gpu = list.gpus[static_cast<std::size_t>(ordinal)];
    state.info = detail::info_of(gpu);
    state.device = detail::open_cuda_device(gpu);
  });
}

Device Device::best() {
  const detail::GpuList list = detail::list_gpus();
  if (list.is_broken) detail::library_log().warn(detail::broken_driver_warning(list.why_none));
  return list.gpus.empty() ? cpu() : cuda();
}

const DeviceInfo& Device::info() const { return detail::state_of(*this).info; }

std::size_t Device::free_bytes() const {
  return info().is_gpu ? state_->device->free_bytes() : detail::available_memory();
}

}  // namespace ferry
