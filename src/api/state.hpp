// What is behind the public handles. They add checks and lifetimes to the devices, streams and kernels of the engine.
#pragma once

#include "core/error.hpp"
#include "device/device.hpp"
#include "device/host_function.hpp"
#include "ferry/stream.hpp"
#include "session/kernel_cache.hpp"
#include "system/log.hpp"
#include "system/thread_pool.hpp"

namespace ferry::detail {

struct Handles {
  template <class Handle>
  static const auto& state(const Handle& handle) {
    if (!handle.state_) refuse({}, "an object was used after it had been moved from");
    return handle.state_;
  }
  template <class Handle, class State>
  static Handle make(State state) {
    return Handle(std::move(state));
  }
};

struct DeviceState {
  DeviceInfo info;
  std::unique_ptr<ThreadPool> thread_pool;  ///< Of the CPU.
  std::shared_ptr<Device> device;
  std::unique_ptr<Device> pool;  ///< The same device, for temporaries.
  KernelCache kernel_cache;      ///< Of generated kernels.
};

struct BufferState {
  std::optional<ferry::Device> device;
  Memory memory = Memory::kHost;
  Pointer pointer;
  std::size_t bytes = 0;
  bool is_portable = false;
  bool is_read_only = false;
};

struct EventState {
  ferry::Device device;
  std::unique_ptr<Event> event;
};

struct KernelState {
  ferry::Device device;
  std::string name;
  Signature signature;
  std::unique_ptr<Kernel> kernel;
  std::unique_ptr<HostFunction> host_function;
};

inline DeviceState& state_of(const ferry::Device& device) { return *Handles::state(device); }
inline BufferState& state_of(const ferry::Buffer& buffer) { return *Handles::state(buffer); }

/// The library's own, at the level of FERRY_LOG.
const Log& library_log();

/// A dense array in C order, from the device's pool.
ferry::Array temporary_on(const ferry::Device& device, const Shape& shape, const Type& type);
/// The bytes that the elements span, as offsets from the first element.
std::pair<Index, Index> span_of(const Shape& shape, const Shape& strides, std::size_t element_bytes);
Shape dense_strides(const Shape& shape, std::size_t element_bytes, Order order);
/// Whether its address suits its elements' type.
bool is_aligned(const ferry::Array& array);
/// `float32 (3, 4)`.
std::string describe(const ferry::Array& array);

Element element_of(const Scalar& scalar);
/// Nothing if it does not fit.
std::optional<Element> element_as(const Scalar& scalar, DType type);

}  // namespace ferry::detail
