#include "device/cuda/cuda_device.hpp"

#include <fmt/format.h>

#include <array>

#include "device/cuda/cuda_kernel.hpp"
#include "device/cuda/cuda_stream.hpp"

namespace ferry {
namespace {

using cuda::driver;

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const GpuInfo& gpu) : gpu_(gpu), context_(gpu.ordinal) {}

  [[nodiscard]] std::string name() const override { return fmt::format("cuda:{} ({})", gpu_.ordinal, gpu_.name); }

  [[nodiscard]] Target target() const override {
    int version = 0;
    driver().check(driver().cuDriverGetVersion(&version), "tell its version");
    return {fmt::format("sm_{}{}", context_.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                        context_.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
            version / 1000};
  }

  [[nodiscard]] bool shares_host_memory() const override { return false; }

  [[nodiscard]] std::size_t free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    driver().check(context_.enter().cuMemGetInfo(&free, &total), "tell its free memory");
    return free;
  }

  // CUDA refuses to allocate nothing.
  Buffer allocate(std::size_t bytes) override {
    CUdeviceptr address = 0;
    driver().check(context_.enter().cuMemAlloc(&address, std::max<std::size_t>(bytes, 1)),
                   fmt::format("allocate {} on the GPU", format_bytes(bytes)));
    return {cuda::pointer_to(address), [this](std::byte* data) { context_.enter().cuMemFree(cuda::address_of(data)); }};
  }

  Buffer allocate_host(std::size_t bytes) override {
    void* pointer = nullptr;
    driver().check(context_.enter().cuMemHostAlloc(&pointer, std::max<std::size_t>(bytes, 1), 0),
                   fmt::format("pin {} of host memory", format_bytes(bytes)));
    return {static_cast<std::byte*>(pointer), [this](std::byte* data) { context_.enter().cuMemFreeHost(data); }};
  }

  std::unique_ptr<Stream> make_stream() override { return cuda::make_stream(context_); }
  std::unique_ptr<Event> make_event() override { return cuda::make_event(context_); }
  std::unique_ptr<Kernel> load(const Binary& binary) override {
    return std::make_unique<cuda::CudaKernel>(context_, binary);
  }

 private:
  GpuInfo gpu_;
  cuda::Context context_;
};

GpuInfo describe(int ordinal) {
  const cuda::Driver& cu = driver();
  CUdevice device = 0;
  CUuuid uuid{};
  std::array<char, 256> name{};
  std::array<char, 32> bus_id{};
  cu.check(cu.cuDeviceGet(&device, ordinal), "find a GPU");
  cu.check(cu.cuDeviceGetName(name.data(), name.size(), device), "describe a GPU");
  cu.check(cu.cuDeviceGetUuid_v2(&uuid, device), "describe a GPU");  // This version tells MIG instances apart.
  cu.check(cu.cuDeviceGetPCIBusId(bus_id.data(), bus_id.size(), device), "describe a GPU");
  std::string text = "GPU-";
  for (std::size_t i = 0; i < sizeof uuid.bytes; ++i) {
    text +=
        fmt::format("{}{:02x}", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return {ordinal, name.data(), text, bus_id.data()};
}

}  // namespace

GpuList list_gpus() {
  GpuList list;
  try {
    int count = 0;
    driver().check(driver().cuDeviceGetCount(&count), "count the GPUs");
    for (int ordinal = 0; ordinal < count; ++ordinal) list.gpus.push_back(describe(ordinal));
    if (count == 0) list.why_none = "the driver has no GPU";
  } catch (const Error& error) {
    list = {{}, error.what()};
  }
  return list;
}

std::unique_ptr<Device> open_cuda_device(const GpuInfo& gpu) { return std::make_unique<CudaDevice>(gpu); }

}  // namespace ferry
