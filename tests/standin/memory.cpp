// Allocation, copies and fills.
#include <sys/mman.h>

#include <cstring>

#include "device/cpu/pages.hpp"
#include "start_up.hpp"
#include "state.hpp"

namespace standin {
namespace {

// New memory holds this, so that using it before it is written shows.
constexpr int kPoison = 0xcd;

Region find(const std::map<std::uintptr_t, std::shared_ptr<Allocation>>& memory, std::uintptr_t address,
            std::size_t bytes, const char* kind) {
  auto found = memory.upper_bound(address);
  if (found == memory.begin() || address + bytes > std::prev(found)->first + std::prev(found)->second->bytes) {
    violation(fmt::format("{} bytes were used that are not inside one allocation of {} memory", bytes, kind));
  }
  --found;
  if (found->second->context != current_context() && !found->second->is_portable)
    violation("memory of another context was used");
  return {found->second, found->second->data + (address - found->first)};
}

std::shared_ptr<Allocation> on_host(std::size_t bytes) {
  require(bytes > 0);
  ++state().counters["allocations"];
  ferry::detail::Buffer memory = ferry::detail::allocate_pages(bytes, 1);
  std::byte* data = memory.get();
  std::memset(data, kPoison, bytes);
  return std::make_shared<Allocation>(Allocation{current_context(), bytes, data, std::move(memory), {}});
}

void release(std::map<std::uintptr_t, std::shared_ptr<Allocation>>& memory, std::uintptr_t address) {
  const auto found = memory.find(address);
  if (found == memory.end()) violation("memory was freed that is not allocated");
  if (found->second.use_count() > 1) violation("memory was freed that a stream has yet to use");
  memory.erase(found);
}

CUresult copy(CUstream stream, const char* counter, std::size_t bytes,
              const std::function<std::pair<Region, Region>()>& ends) {
  return in_context([&] {
    state().counters[counter] += static_cast<long long>(bytes);
    enqueue(stream, [regions = ends(), bytes] { std::memcpy(regions.first.data, regions.second.data, bytes); });
    occupy(stream, counter == std::string_view("bytes_in")    ? "IN"
                   : counter == std::string_view("bytes_out") ? "OUT"
                                                              : "KERNEL");
  });
}

CUresult fill(CUdeviceptr address, unsigned value, std::size_t width, std::size_t count, CUstream stream) {
  return in_context([&] {
    require(address % width == 0);
    enqueue(stream, [=, to = on_device(address, count * width)] {
      for (std::size_t i = 0; i < count; ++i) std::memcpy(to.data + (i * width), &value, width);
    });
  });
}

// Another process takes as much as it can of what it wants.
std::size_t memory_left_to_us() {
  CUctx_st& context = *current_context();
  const auto launches = state().counters.find("launches");
  if (!context.taken &&
      (launches == state().counters.end() ? 0 : launches->second) >= setting("STANDIN_TAKEN_AFTER", 0))
    context.taken = std::min(static_cast<std::size_t>(setting("STANDIN_TAKEN", 0)), memory_limit() - context.allocated);
  return memory_limit() - context.taken.value_or(0);
}

}  // namespace

void take_device_memory(long long bytes) {
  const long long total = static_cast<long long>(current_context()->allocated) + bytes;
  require(total <= static_cast<long long>(memory_left_to_us()), CUDA_ERROR_OUT_OF_MEMORY);
  current_context()->allocated = static_cast<std::size_t>(total);
  count_held("device_bytes", bytes);
}

CUdeviceptr map_to_device(std::byte* data, std::size_t bytes, ferry::detail::Buffer owner) {
  ferry::detail::Buffer addresses = ferry::detail::allocate_pages(bytes, 1);
  ::mprotect(addresses.get(), bytes, PROT_NONE);
  const auto address = reinterpret_cast<std::uintptr_t>(addresses.get());
  state().device_memory[address] =
      std::make_shared<Allocation>(Allocation{current_context(), bytes, data, std::move(owner), std::move(addresses)});
  return address;
}

void unmap_from_device(CUdeviceptr address) { release(state().device_memory, address); }
Region on_device(CUdeviceptr address, std::size_t bytes) {
  return find(state().device_memory, address, bytes, "device");
}
// A copy from other host memory is not asynchronous, so it would stall the pipeline.
Region pinned(const void* pointer, std::size_t bytes) {
  return find(state().pinned_memory, reinterpret_cast<std::uintptr_t>(pointer), bytes, "pinned");
}

}  // namespace standin

using namespace standin;  // NOLINT(google-build-using-namespace): the driver's functions are global.

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return in_context([&] {
    *total = memory_limit();
    *free = memory_left_to_us() - current_context()->allocated;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return in_context([&] {
    require(bytes > 0);
    require(bytes <= memory_limit(), CUDA_ERROR_OUT_OF_MEMORY);
    take_device_memory(static_cast<long long>(bytes));
    ++state().counters["allocations"];
    // It ends as close to a guard page as its alignment allows.
    const auto padded =
        static_cast<std::size_t>(ferry::detail::round_up(static_cast<ferry::detail::Index>(bytes), 256));
    const auto pages =
        static_cast<std::size_t>(ferry::detail::round_up(static_cast<ferry::detail::Index>(bytes), 4096));
    ferry::detail::Buffer memory = ferry::detail::allocate_pages(pages, std::size_t{16} << 20U);
    std::memset(memory.get(), kPoison, pages);
    std::byte* data = memory.get() + (pages - padded);
    *address = map_to_device(data, bytes, std::move(memory));
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return in_context([&] {
    if (const Allocation& allocation = *on_device(address, 0).allocation; !allocation.is_managed)
      take_device_memory(-static_cast<long long>(allocation.bytes));
    unmap_from_device(address);
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return in_context([&] {
    require(flags == CU_MEM_ATTACH_GLOBAL);
    const auto allocation = on_host(bytes);
    allocation->is_managed = true;
    state().device_memory[*address = reinterpret_cast<CUdeviceptr>(allocation->data)] = allocation;
  });
}

// Kernels may use only what was asked for as mapped.
CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  if (!start_up("PIN", static_cast<double>(bytes) / 0x1p30)) return CUDA_ERROR_OUT_OF_MEMORY;
  return in_context([&] {
    require((flags & ~unsigned{CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED}) ==
            0);
    const auto allocation = on_host(bytes);
    allocation->is_portable = (flags & CU_MEMHOSTALLOC_PORTABLE) != 0;
    const auto address = reinterpret_cast<std::uintptr_t>(*pointer = allocation->data);
    state().pinned_memory[address] = allocation;
    count_held("pinned_bytes", static_cast<long long>(bytes));
    state().counters["bytes_ever_pinned"] += static_cast<long long>(bytes);
    static thread_local bool has_pinned = false;
    if (!std::exchange(has_pinned, true)) ++state().counters["threads_that_pinned"];
    if ((flags & CU_MEMHOSTALLOC_DEVICEMAP) != 0)
      state().device_memory[address] =
          std::make_shared<Allocation>(Allocation{current_context(), bytes, allocation->data});
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return in_context([&] {
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    if (state().device_memory.contains(address)) unmap_from_device(address);
    count_held("pinned_bytes", -static_cast<long long>(pinned(pointer, 0).allocation->bytes));
    release(state().pinned_memory, address);
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return in_context([&] {
    const auto after = state().device_memory.upper_bound(address);
    require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL && after != state().device_memory.begin());
    const auto& [start, allocation] = *std::prev(after);
    require(address < start + allocation->bytes);
    *static_cast<int*>(value) = static_cast<int>(allocation->context - state().contexts.data());
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy(stream, "bytes_in", bytes, [&] { return std::pair(on_device(to, bytes), pinned(from, bytes)); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(stream, "bytes_out", bytes, [&] { return std::pair(pinned(to, bytes), on_device(from, bytes)); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  if (to < from + bytes && from < to + bytes) violation("a copy overlaps itself");
  return copy(stream, "bytes_within", bytes, [&] {
    ++state().counters["copies_within"];
    return std::pair(on_device(to, bytes), on_device(from, bytes));
  });
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* request, CUstream stream) {
  return in_context([&, &c = *request] {
    if (c.dstMemoryType == CU_MEMORYTYPE_ARRAY) return copy_to_array(c, stream);
    require(c.srcMemoryType == CU_MEMORYTYPE_DEVICE && c.dstMemoryType == CU_MEMORYTYPE_DEVICE &&
            c.reserved0 == nullptr && c.reserved1 == nullptr);
    require(c.WidthInBytes > 0 && c.WidthInBytes <= std::min(c.srcPitch, c.dstPitch) && c.Height > 0 &&
            c.Height <= std::min(c.srcHeight, c.dstHeight));
    if (std::max(c.srcPitch, c.dstPitch) > static_cast<std::size_t>(setting("STANDIN_MAX_PITCH", INT32_MAX)))
      violation("a copy has a pitch beyond the device's");
    // A real driver may reject pitches that cuMemAllocPitch did not choose.
    const auto alignment = static_cast<std::size_t>(setting("STANDIN_PITCH_ALIGNMENT", 1));
    const bool is_aligned = c.srcPitch % alignment == 0 && c.dstPitch % alignment == 0;
    if (!is_aligned) ++state().counters[c.Depth > 1 ? "rejected_3d_copies" : "rejected_2d_copies"];
    require(is_aligned);
    ++state().counters["pitched_copies"];
    const auto reach = [&](std::size_t pitch, std::size_t height) {
      return ((((c.Depth - 1) * height) + c.Height - 1) * pitch) + c.WidthInBytes;
    };
    enqueue(stream, [c, to = on_device(c.dstDevice, reach(c.dstPitch, c.dstHeight)),
                     from = on_device(c.srcDevice, reach(c.srcPitch, c.srcHeight))] {
      for (std::size_t z = 0; z < c.Depth; ++z) {
        for (std::size_t y = 0; y < c.Height; ++y) {
          std::memcpy(to.data + (((z * c.dstHeight) + y) * c.dstPitch),
                      from.data + (((z * c.srcHeight) + y) * c.srcPitch), c.WidthInBytes);
        }
      }
    });
  });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* request, CUstream stream) {
  CUDA_MEMCPY3D c{};
  std::tie(c.srcMemoryType, c.srcDevice, c.srcPitch) =
      std::tie(request->srcMemoryType, request->srcDevice, request->srcPitch);
  std::tie(c.dstMemoryType, c.dstDevice, c.dstPitch) =
      std::tie(request->dstMemoryType, request->dstDevice, request->dstPitch);
  c.WidthInBytes = request->WidthInBytes;
  c.Height = c.srcHeight = c.dstHeight = request->Height;
  c.Depth = 1;
  return cuMemcpy3DAsync(&c, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill(to, value, 1, count, stream);
}
CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill(to, value, 2, count, stream);
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill(to, value, 4, count, stream);
}
