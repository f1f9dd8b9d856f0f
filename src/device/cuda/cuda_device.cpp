#include "device/cuda/cuda_device.hpp"

#include <fmt/format.h>

#include <array>

#include "device/cuda/cuda_kernel.hpp"
#include "device/cuda/cuda_stream.hpp"
#include "device/cuda/cuda_texture.hpp"

namespace ferry::detail {
namespace {

using cuda::driver;

class CudaDevice final : public Device {
 public:
  CudaDevice(const GpuInfo& gpu, bool in_background, LoadStridedCopy load_copy)
      : gpu_(gpu), context_(gpu.ordinal, in_background), load_copy_(std::move(load_copy)) {}

  [[nodiscard]] std::string name() const override { return fmt::format("cuda:{} ({})", gpu_.ordinal, gpu_.name); }
  [[nodiscard]] int ordinal() const override { return gpu_.ordinal; }

  [[nodiscard]] Target target() const override {
    int version = 0;
    driver().check(driver().cuDriverGetVersion(&version), "tell its version");
    return {gpu_.arch, version / 1000};
  }

  [[nodiscard]] bool shares_host_memory() const override { return false; }

  [[nodiscard]] std::size_t free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    driver().check(context_.enter()->cuMemGetInfo(&free, &total), "tell its free memory");
    return free;
  }

  [[nodiscard]] std::size_t cache_bytes() const override {
    return static_cast<std::size_t>(context_.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
  }

  [[nodiscard]] std::shared_ptr<const void> make_current() const override {
    return std::make_shared<cuda::Context::Current>(context_.handle());
  }

  std::unique_ptr<Texture> make_texture(const Shape& shape, DType type, const Sampling& sampling) override {
    return cuda::make_texture(*this, context_, shape, type, sampling);
  }

  // CUDA refuses to allocate nothing.
  Buffer allocate(std::size_t bytes) override {
    CUdeviceptr address = 0;
    driver().check(context_.enter()->cuMemAlloc(&address, std::max<std::size_t>(bytes, 1)),
                   fmt::format("allocate {} on the GPU", format_bytes(bytes)));
    return {cuda::pointer_to(address),
            [this](std::byte* data) { context_.enter()->cuMemFree(cuda::address_of(data)); }};
  }

  // With unified addressing, which every 64-bit device has, mapped memory has one address for the host and the GPU.
  Buffer allocate_shared(std::size_t bytes, const Sharing& sharing) override {
    if (sharing.managed) {
      CUdeviceptr address = 0;
      driver().check(
          context_.enter()->cuMemAllocManaged(&address, std::max<std::size_t>(bytes, 1), CU_MEM_ATTACH_GLOBAL),
          fmt::format("allocate {} of managed memory", format_bytes(bytes)));
      return {cuda::pointer_to(address),
              [this](std::byte* data) { context_.enter()->cuMemFree(cuda::address_of(data)); }};
    }
    const unsigned flags = (sharing.portable ? CU_MEMHOSTALLOC_PORTABLE : 0U) |
                           (sharing.mapped ? CU_MEMHOSTALLOC_DEVICEMAP : 0U) |
                           (sharing.write_combined ? CU_MEMHOSTALLOC_WRITECOMBINED : 0U);
    void* pointer = nullptr;
    driver().check(context_.enter()->cuMemHostAlloc(&pointer, std::max<std::size_t>(bytes, 1), flags),
                   fmt::format("pin {} of host memory", format_bytes(bytes)));
    return {static_cast<std::byte*>(pointer), [this](std::byte* data) { context_.enter()->cuMemFreeHost(data); }};
  }

  [[nodiscard]] bool reaches(const std::byte* pointer) const override {
    int ordinal = -1;
    const CUresult result = context_.enter()->cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                                                    cuda::address_of(pointer));
    if (result != CUDA_ERROR_INVALID_VALUE) driver().check(result, "describe a pointer");
    return ordinal == gpu_.ordinal;
  }

  std::unique_ptr<Stream> borrow_stream(void* native) override {
    return cuda::borrow_stream(context_, static_cast<CUstream>(native));
  }
  std::unique_ptr<Stream> make_stream() override {
    return cuda::make_stream(context_, [this] { return load_copy_ ? load_copy_(*this) : StridedCopy(); });
  }
  std::unique_ptr<Event> make_event() override { return cuda::make_event(context_); }
  std::unique_ptr<Kernel> load(const Binary& binary) override {
    return std::make_unique<cuda::CudaKernel>(context_, binary);
  }

 private:
  GpuInfo gpu_;
  cuda::Context context_;
  LoadStridedCopy load_copy_;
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
  int major = 0;
  int minor = 0;
  std::size_t bytes = 0;
  cu.check(cu.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device), "describe a GPU");
  cu.check(cu.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device), "describe a GPU");
  cu.check(cu.cuDeviceTotalMem(&bytes, device), "describe a GPU");
  return {ordinal, name.data(), text, bus_id.data(), fmt::format("sm_{}{}", major, minor), bytes};
}

}  // namespace

GpuList list_gpus() {
  GpuList list;
  try {
    const cuda::Driver& cu = driver();
    list.driver = cu.path;
    cu.check(cu.cuDriverGetVersion(&list.driver_version), "tell its version");
    if (cu.started == CUDA_ERROR_NO_DEVICE && environment("CUDA_VISIBLE_DEVICES")) {
      list.why_none = "CUDA_VISIBLE_DEVICES names no GPU of this machine";
      return list;
    }
    cu.check(cu.started, "start");
    int count = 0;
    cu.check(cu.cuDeviceGetCount(&count), "count the GPUs");
    for (int ordinal = 0; ordinal < count; ++ordinal) list.gpus.push_back(describe(ordinal));
    if (count == 0) list.why_none = "the driver has no GPU";
  } catch (const Error& error) {
    list.gpus.clear();
    list.why_none = error.message();
    // The loader gives no code for a library that is absent, only these words.
    list.is_broken = !(list.why_none.starts_with("libcuda.so.1: ") && list.why_none.ends_with(os_error(ENOENT)));
  }
  return list;
}

std::unique_ptr<Device> open_cuda_device(const GpuInfo& gpu, bool in_background, const LoadStridedCopy& load_copy) {
  return std::make_unique<CudaDevice>(gpu, in_background, load_copy);
}

}  // namespace ferry::detail
