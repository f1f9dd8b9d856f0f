#include "ferry/interop.hpp"

#include <dlpack/dlpack.h>

#include "api/queue.hpp"
#include "core/checked.hpp"

namespace ferry {
namespace detail {
namespace {

// By Kind. Headers before DLPack 0.8 have no name for its code for bool.
constexpr std::array<std::uint8_t, 5> kTypeCodes{6, kDLInt, kDLUInt, kDLFloat, kDLComplex};
constexpr std::string_view kTypeLetters = "biufc";

/// Someone else's elements, the first of which is at `first`. `free` is called when they are no longer needed.
ferry::Array foreign_array(const std::optional<ferry::Device>& device, Memory memory, std::byte* first,
                           const Shape& shape, DType type, const Shape& strides, std::function<void(void*)> free) {
  const auto [low, high] = span_of(shape, strides, size_of(type));
  if (first == nullptr && high > 0) refuse({}, "the array has elements, but its pointer is null");
  static std::byte nothing;  // A null pointer would never be freed.
  const ferry::Buffer buffer;
  state_of(buffer) = {device, memory, Pointer(first == nullptr ? &nothing : first + low, std::move(free)),
                      static_cast<std::size_t>(high - low)};
  return {buffer, shape, type, strides, static_cast<std::size_t>(-low)};
}

}  // namespace
}  // namespace detail

using detail::refuse;

DLManagedTensor* to_dlpack(const Array& array) {
  struct Export {
    Array array;
    Shape shape;
    Shape strides;
    DLManagedTensor managed{};
  };
  const auto width = static_cast<Index>(array.type().bytes());
  if (!array.type().number()) refuse({}, "DLPack has no records; pick a field");
  if (detail::state_of(array.buffer()).is_read_only)
    refuse({}, "DLPack cannot say that an array is read-only; copy it first");
  auto exported = std::make_unique<Export>(Export{array, array.shape(), array.strides()});
  for (Index& stride : exported->strides) {
    if (stride % width != 0) refuse({}, "DLPack's strides are whole elements, and this array's are not; copy it first");
    stride /= width;
  }
  const std::optional<Device> device = array.buffer().device();
  const Memory memory = array.buffer().memory();
  DLTensor& tensor = exported->managed.dl_tensor;
  tensor.data = array.data();
  tensor.device = {kDLCPU, 0};
  if (device && device->info().is_gpu) {
    tensor.device = memory == Memory::kDevice    ? DLDevice{kDLCUDA, device->info().ordinal}
                    : memory == Memory::kManaged ? DLDevice{kDLCUDAManaged, device->info().ordinal}
                                                 : DLDevice{kDLCUDAHost, 0};
  }
  tensor.ndim = static_cast<int>(array.shape().size());
  tensor.dtype = {
      detail::kTypeCodes.at(static_cast<std::size_t>(detail::kind_of(detail::checked(array.type().number())))),
      static_cast<std::uint8_t>(8 * width), 1};
  tensor.shape = exported->shape.data();
  tensor.strides = exported->strides.data();
  exported->managed.manager_ctx = exported.get();
  exported->managed.deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &exported.release()->managed;
}

Array from_dlpack(DLManagedTensor* tensor) {
  if (tensor == nullptr || tensor->dl_tensor.ndim < 0) refuse({}, "that is no DLPack tensor");
  const DLTensor& given = tensor->dl_tensor;
  const auto* const code = std::find(detail::kTypeCodes.begin(), detail::kTypeCodes.end(), given.dtype.code);
  const auto type =
      detail::find_dtype(static_cast<detail::Kind>(code - detail::kTypeCodes.begin()), given.dtype.bits / 8U);
  if (!type || given.dtype.lanes != 1 || given.dtype.bits % 8 != 0)
    refuse({}, "ferry has no type for DLPack's code {} with {} bits and {} lanes", given.dtype.code, given.dtype.bits,
           given.dtype.lanes);
  const int where = given.device.device_type;
  const bool is_on_gpu = where == kDLCUDA || where == kDLCUDAManaged;
  if (!is_on_gpu && where != kDLCPU && where != kDLCUDAHost)
    refuse({}, "ferry cannot use DLPack's device type {}", where);

  const Shape shape(given.shape, given.shape + given.ndim);
  Shape strides = detail::dense_strides(shape, size_of(*type), Order::kC);
  for (std::size_t i = 0; i < strides.size() && given.strides != nullptr; ++i) {
    if (__builtin_mul_overflow(given.strides[i], size_of(*type), &strides[i]))
      refuse({}, "the tensor's strides are too large");
  }
  return detail::foreign_array(
      is_on_gpu ? std::optional(Device::cuda(given.device.device_id)) : std::nullopt,
      !is_on_gpu         ? Memory::kHost
      : where == kDLCUDA ? Memory::kDevice
                         : Memory::kManaged,
      given.data == nullptr ? nullptr : static_cast<std::byte*>(given.data) + given.byte_offset, shape, *type, strides,
      [tensor](void*) {
        if (tensor->deleter != nullptr) tensor->deleter(tensor);
      });
}

Array from_cuda_array_interface(Stream& stream, const CudaArrayInterface& fields) {
  const std::string& text = fields.typestr;
  const bool is_plain = text.size() >= 3 && text.size() <= 4 &&
                        std::string_view("<|=").find(text[0]) != std::string_view::npos &&
                        text.find_first_not_of("0123456789", 2) == std::string::npos;
  const std::size_t letter = is_plain ? detail::kTypeLetters.find(text[1]) : std::string_view::npos;
  const auto type = letter == std::string_view::npos
                        ? std::nullopt
                        : detail::find_dtype(static_cast<detail::Kind>(letter), std::stoul(text.substr(2)));
  if (!type) refuse({}, "ferry has no type for the typestr '{}'; it takes little-endian numbers, such as '<f4'", text);
  if (fields.stream == 0)
    refuse({}, "a CUDA array interface cannot have the stream 0; it is 1 or 2 for the default streams");
  const Device device = stream.device();
  if (!device.info().is_gpu) refuse({}, "a CUDA array interface needs a stream of a GPU");
  auto* const first = reinterpret_cast<std::byte*>(fields.data);  // NOLINT(performance-no-int-to-ptr)
  detail::Device& gpu = *detail::state_of(device).device;
  if (first != nullptr && !gpu.reaches(first))
    refuse({}, "the array at {} is not in the memory of {}", static_cast<void*>(first), gpu.name());

  Array array = detail::foreign_array(
      device, Memory::kDevice, first, fields.shape, *type,
      fields.strides.empty() ? detail::dense_strides(fields.shape, size_of(*type), Order::kC) : fields.strides,
      [owner = fields.owner](void*) mutable { owner.reset(); });
  detail::state_of(array.buffer()).is_read_only = fields.read_only;
  if (fields.stream) {
    const auto produced = gpu.make_event();
    gpu.borrow_stream(reinterpret_cast<void*>(*fields.stream))->record(*produced);  // NOLINT(performance-no-int-to-ptr)
    detail::queue_of(stream).stream().wait_for(*produced);
  }
  return array;
}

}  // namespace ferry
