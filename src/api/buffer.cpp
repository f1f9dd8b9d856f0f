#include <bit>

#include "api/state.hpp"

namespace ferry {
namespace detail {
namespace {

constexpr std::size_t kMaxBytes = std::size_t{1} << 56U;

// The pointer keeps the device open, also after it has been released.
ferry::Buffer make_buffer(const ferry::Device& device, Memory memory, std::size_t bytes, std::size_t alignment,
                          const std::function<Buffer(std::size_t)>& allocate) {
  if (bytes > kMaxBytes) refuse({}, "a buffer cannot have {} bytes", bytes);
  struct Owner {
    ferry::Device device;
    Buffer buffer;
  };
  std::size_t room = bytes + (alignment > 256 ? alignment : 0);
  std::shared_ptr<Owner> owner;
  try {
    owner = std::make_shared<Owner>(Owner{device, allocate(room)});
  } catch (const std::bad_alloc&) {
    fail("cannot allocate {} of host memory", format_bytes(room));
  }
  void* start = owner->buffer.get();
  std::align(alignment, bytes, start, room);
  Pointer pointer(start, [owner = std::move(owner)](void*) mutable { owner.reset(); });
  return ferry::Buffer::adopt(device, memory, std::move(pointer), bytes);
}

ferry::Buffer make_shared_buffer(const ferry::Device& device, Memory memory, std::size_t bytes,
                                 const Sharing& sharing) {
  const ferry::Buffer buffer = make_buffer(device, memory, bytes, 1, [&](std::size_t room) {
    return state_of(device).device->allocate_shared(room, sharing);
  });
  state_of(buffer).is_portable = sharing.portable;
  return buffer;
}

}  // namespace

ferry::Array temporary_on(const ferry::Device& device, const Shape& shape, const Type& type) {
  const std::size_t bytes =
      static_cast<std::size_t>(span_of(shape, dense_strides(shape, type.bytes(), Order::kC), type.bytes()).second);
  return {make_buffer(device, Memory::kDevice, bytes, 1,
                      [&](std::size_t room) { return state_of(device).pool->allocate(room); }),
          shape, type};
}

}  // namespace detail

Buffer::Buffer() : state_(std::make_shared<detail::BufferState>()) {}

Buffer Buffer::on(const Device& device, std::size_t bytes, std::size_t alignment) {
  if (!std::has_single_bit(alignment) || alignment > std::size_t{1} << 30U)
    detail::refuse({}, "an alignment is a power of two up to 2^30, not {}", alignment);
  return detail::make_buffer(device, Memory::kDevice, bytes, alignment,
                             [&](std::size_t room) { return detail::state_of(device).device->allocate(room); });
}

Buffer Buffer::host(std::size_t bytes) {
  void* data = nullptr;
  if (bytes > detail::kMaxBytes || ::posix_memalign(&data, 256, std::max<std::size_t>(bytes, 1)) != 0)
    detail::fail("cannot allocate {} of host memory", detail::format_bytes(bytes));
  Buffer buffer;
  *buffer.state_ = {std::nullopt, Memory::kHost, Pointer(data, ::free), bytes};
  return buffer;
}

Buffer Buffer::pinned(const Device& device, std::size_t bytes, PinOptions options) {
  return detail::make_shared_buffer(device, Memory::kPinned, bytes,
                                    {.portable = options.portable, .write_combined = options.write_combined});
}

Buffer Buffer::mapped(const Device& device, std::size_t bytes) {
  return detail::make_shared_buffer(device, Memory::kMapped, bytes, {.mapped = true});
}

Buffer Buffer::managed(const Device& device, std::size_t bytes) {
  return detail::make_shared_buffer(device, Memory::kManaged, bytes, {.managed = true});
}

Buffer Buffer::adopt(const Device& device, Memory memory, Pointer pointer, std::size_t bytes) {
  if (!pointer.get_deleter()) pointer.get_deleter() = [](void*) {};
  if ((!pointer && bytes > 0) || bytes > detail::kMaxBytes)
    detail::refuse({}, "cannot adopt {} bytes at {}", bytes, pointer.get());
  Buffer buffer;
  *buffer.state_ = {memory == Memory::kHost ? std::nullopt : std::optional(device), memory, std::move(pointer), bytes};
  return buffer;
}

Pointer Buffer::release() {
  if (state_.use_count() > 1)
    detail::refuse(
        {}, "a buffer cannot be released while a copy of it, an array, or a stream that has not been synced holds it");
  Pointer pointer = std::move(state_->pointer);
  *this = {};
  return pointer;
}

void* Buffer::data() const { return state_->pointer.get(); }
std::size_t Buffer::size() const { return state_->bytes; }
Memory Buffer::memory() const { return state_->memory; }
std::optional<Device> Buffer::device() const { return state_->device; }

}  // namespace ferry
