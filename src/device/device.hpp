// What a CUDA GPU and the CPU have in common. Every call may come from any thread; a Stream, and a Kernel with
// constants, from one thread at a time. Whatever a Device makes must go before it does.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "compile/request.hpp"
#include "core/box.hpp"
#include "core/launch.hpp"
#include "core/texture.hpp"

namespace ferry::detail {

/// Memory that is freed with its owner. The streams that use it must be idle by then.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Where the device keeps the request's `__constant__` variable number `index`. Each loaded Kernel has its own.
  [[nodiscard]] virtual std::span<std::byte> constant(std::size_t index) const = 0;
  [[nodiscard]] virtual BlockLimits limits() const = 0;
};

/// A point in a stream's work.
class Event {
 public:
  virtual ~Event() = default;

  /// Blocks until the stream has passed it, and throws if earlier work failed.
  virtual void wait() const = 0;
  [[nodiscard]] virtual bool is_passed() const = 0;
  /// The device's time between two events that have been passed.
  [[nodiscard]] virtual double seconds_since(const Event& earlier) const = 0;
};

/// Work that runs in order, and at some time between the call and a wait for it. Host memory that a copy uses comes
/// from `allocate_host`, and is left alone until then.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void copy_in(std::byte* device, const std::byte* host, std::size_t bytes) = 0;
  virtual void copy_out(std::byte* host, const std::byte* device, std::size_t bytes) = 0;
  /// Within the device.
  virtual void copy(std::byte* to, const std::byte* from, const Runs& runs) = 0;
  virtual void fill(std::byte* to, std::size_t count, const Element& value, std::size_t element_bytes) = 0;
  /// `args` holds the address of each argument's value. The values are copied before the call returns.
  virtual void launch(const Kernel& kernel, const Launch& launch, std::span<void*> args) = 0;

  /// Has the host do `work`, which neither throws nor uses the device. It is borrowed until then.
  virtual void call(std::function<void()>& work) = 0;

  virtual void record(Event& event) = 0;
  /// Later work waits until another stream has passed `event`, as it was last recorded.
  virtual void wait_for(const Event& event) = 0;
  /// Blocks until the stream is idle, and throws if its work failed.
  virtual void finish() = 0;
  /// The CUDA stream; null on the CPU.
  [[nodiscard]] virtual void* native() = 0;
};

/// An array as kernels sample it. The stream that uses it must be idle when it goes.
class Texture {
 public:
  virtual ~Texture() = default;

  /// Takes the values from dense device memory, and gives the `cudaTextureObject_t`.
  virtual unsigned long long load(Stream& stream, const std::byte* data) = 0;
};

/// How host memory is shared with a device.
struct Sharing {
  bool portable = false;
  bool write_combined = false;
  bool mapped = false;
  bool managed = false;
};

class Device {
 public:
  virtual ~Device() = default;

  /// `cuda:0 (NVIDIA H100)`, `cpu`.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Of a GPU, among those that this process sees.
  [[nodiscard]] virtual int ordinal() const { return 0; }
  [[nodiscard]] virtual Target target() const = 0;
  /// Whether device memory is host memory, so that `copy_in` and `copy_out` can be left out.
  [[nodiscard]] virtual bool shares_host_memory() const = 0;
  /// Of a device with memory of its own.
  [[nodiscard]] virtual std::size_t free_bytes() const = 0;
  /// Frees the buffers on the device that it keeps for later requests.
  virtual void drop_spares() {}
  /// Of a GPU's last cache.
  [[nodiscard]] virtual std::size_t cache_bytes() const { return 0; }
  /// For calls into CUDA's libraries and users' host functions: the GPU's context is this thread's until the result
  /// goes. Every other call leaves the thread's context as it found it.
  [[nodiscard]] virtual std::shared_ptr<const void> make_current() const { return nullptr; }

  /// Aligned to 256 bytes.
  [[nodiscard]] virtual Buffer allocate(std::size_t bytes) = 0;
  /// Host memory that the device copies to and from without the host's help.
  [[nodiscard]] virtual Buffer allocate_host(std::size_t bytes) { return allocate_shared(bytes, {}); }
  [[nodiscard]] virtual Buffer allocate_shared(std::size_t bytes, const Sharing& sharing) = 0;
  /// Whether someone else's pointer is to memory that its kernels can use.
  [[nodiscard]] virtual bool reaches(const std::byte* pointer) const = 0;
  /// Someone else's CUDA stream. It is neither waited for nor destroyed when the result goes.
  [[nodiscard]] virtual std::unique_ptr<Stream> borrow_stream(void* native) = 0;
  [[nodiscard]] virtual std::unique_ptr<Stream> make_stream() = 0;
  [[nodiscard]] virtual std::unique_ptr<Event> make_event() = 0;
  /// `shape` has at least one element.
  [[nodiscard]] virtual std::unique_ptr<Texture> make_texture(const Shape& shape, DType type,
                                                              const Sampling& sampling) = 0;
  [[nodiscard]] virtual std::unique_ptr<Kernel> load(const Binary& binary) = 0;
};

}  // namespace ferry::detail
