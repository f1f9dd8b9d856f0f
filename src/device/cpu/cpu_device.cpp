#include "device/cpu/cpu_device.hpp"

#include <algorithm>
#include <chrono>

#include "device/cpu/cpu_kernel.hpp"
#include "device/cpu/cpu_texture.hpp"
#include "device/cpu/pages.hpp"

namespace ferry::detail {
namespace {

struct CpuEvent final : Event {
  std::chrono::steady_clock::time_point time;

  void wait() const override {}
  [[nodiscard]] bool is_passed() const override { return true; }
  [[nodiscard]] double seconds_since(const Event& earlier) const override {
    return std::chrono::duration<double>(time - static_cast<const CpuEvent&>(earlier).time).count();
  }
};

class CpuStream final : public Stream {
 public:
  explicit CpuStream(ThreadPool& thread_pool) : thread_pool_(thread_pool) {}

  void copy_in(std::byte* device, const std::byte* host, std::size_t bytes) override {
    std::copy_n(host, bytes, device);
  }
  void copy_out(std::byte* host, const std::byte* device, std::size_t bytes) override {
    std::copy_n(device, bytes, host);
  }
  void copy(std::byte* to, const std::byte* from, const Runs& runs) override { copy_runs(to, from, runs); }
  void fill(std::byte* to, std::size_t count, const Element& value, std::size_t element_bytes) override {
    fill_elements(to, count, value, element_bytes);
  }
  void launch(const Kernel& kernel, const Launch& launch, std::span<void*> args) override {
    static_cast<const CpuKernel&>(kernel).run(launch, args, thread_pool_);
  }
  void call(std::function<void()>& work) override { work(); }
  void record(Event& event) override { static_cast<CpuEvent&>(event).time = std::chrono::steady_clock::now(); }
  void wait_for(const Event& /*event*/) override {}
  void finish() override {}
  void* native() override { return nullptr; }

 private:
  ThreadPool& thread_pool_;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(ThreadPool& thread_pool) : thread_pool_(thread_pool) {}

  [[nodiscard]] std::string name() const override { return "cpu"; }
  [[nodiscard]] Target target() const override { return {}; }
  [[nodiscard]] bool shares_host_memory() const override { return true; }
  [[nodiscard]] std::size_t free_bytes() const override { return 0; }
  std::unique_ptr<Texture> make_texture(const Shape& shape, DType type, const Sampling& sampling) override {
    return std::make_unique<CpuTexture>(shape, type, sampling);
  }
  Buffer allocate(std::size_t bytes) override { return allocate_guarded_pages(bytes); }
  Buffer allocate_shared(std::size_t bytes, const Sharing& /*sharing*/) override { return allocate(bytes); }
  [[nodiscard]] bool reaches(const std::byte* /*pointer*/) const override { return true; }
  std::unique_ptr<Stream> borrow_stream(void* /*native*/) override {
    refuse({}, "the CPU device cannot use a CUDA stream");
  }
  std::unique_ptr<Stream> make_stream() override { return std::make_unique<CpuStream>(thread_pool_); }
  std::unique_ptr<Event> make_event() override { return std::make_unique<CpuEvent>(); }
  std::unique_ptr<Kernel> load(const Binary& binary) override { return std::make_unique<CpuKernel>(binary); }

 private:
  ThreadPool& thread_pool_;
};

}  // namespace

std::unique_ptr<Device> open_cpu_device(ThreadPool& thread_pool) { return std::make_unique<CpuDevice>(thread_pool); }

}  // namespace ferry::detail
