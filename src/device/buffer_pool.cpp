#include "device/buffer_pool.hpp"

#include <algorithm>
#include <list>
#include <mutex>

namespace ferry::detail {
namespace {

class Pool {
 public:
  /// A spare has the size of the request that gets it, or under `slack` times that. So a slab never gets one of twice
  /// its size, which would take the pinned memory past its cap.
  Pool(std::size_t capacity, std::size_t slack, std::function<Buffer(std::size_t)> allocate)
      : capacity_(capacity), slack_(slack), allocate_(std::move(allocate)) {}

  Buffer lend(std::size_t bytes) {
    const auto lent = std::make_shared<Entry>(take_spare(bytes));
    if (!lent->buffer) lent->buffer = allocate_anew(bytes);
    return {lent->buffer.get(), [this, lent](std::byte*) { take_back(std::move(*lent)); }};
  }

  void drop_spares() { change_total(0, 0, 0); }

 private:
  struct Entry {
    std::size_t bytes;
    Buffer buffer;
  };
  static constexpr std::size_t kMaxSpares = 1024;

  Entry take_spare(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    auto best = spares_.end();
    for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
      if (spare->bytes >= bytes && (spare->bytes == bytes || spare->bytes < slack_ * bytes) &&
          (best == spares_.end() || spare->bytes < best->bytes))
        best = spare;
    }
    if (best == spares_.end()) return {bytes, nullptr};
    Entry taken = std::move(*best);
    spares_.erase(best);
    return taken;
  }

  // Outside the lock, so that several threads pin memory at once.
  Buffer allocate_anew(std::size_t bytes) {
    change_total(bytes, 0, capacity_);
    try {
      try {
        return allocate_(bytes);
      } catch (const Error&) {
        drop_spares();  // They may be in the way.
        return allocate_(bytes);
      }
    } catch (...) {
      change_total(0, bytes, capacity_);
      throw;
    }
  }

  void take_back(Entry entry) {
    {
      const std::lock_guard lock(mutex_);
      spares_.push_back(std::move(entry));
    }
    change_total(0, 0, capacity_);
  }

  void change_total(std::size_t more, std::size_t less, std::size_t limit) {
    const std::lock_guard lock(mutex_);
    total_ = total_ + more - less;
    for (; !spares_.empty() && (total_ > limit || spares_.size() > kMaxSpares); spares_.pop_front())
      total_ -= spares_.front().bytes;
  }

  std::size_t capacity_;
  std::size_t slack_;
  std::function<Buffer(std::size_t)> allocate_;
  std::mutex mutex_;
  std::list<Entry> spares_;  // The oldest first.
  std::size_t total_ = 0;    // Spare, and in use.
};

// A buffer on the device has just the size that was asked for, so that a stray access is still one for a checker.
class PooledDevice final : public Device {
 public:
  PooledDevice(std::shared_ptr<Device> device, std::size_t host_bytes, std::size_t device_bytes)
      : device_(std::move(device)),
        on_host_(host_bytes, 2, [this](std::size_t bytes) { return device_->allocate_host(bytes); }),
        on_device_(device_bytes, 1, [this](std::size_t bytes) { return device_->allocate(bytes); }) {}

  [[nodiscard]] std::string name() const override { return device_->name(); }
  [[nodiscard]] int ordinal() const override { return device_->ordinal(); }
  [[nodiscard]] Target target() const override { return device_->target(); }
  [[nodiscard]] bool shares_host_memory() const override { return device_->shares_host_memory(); }
  [[nodiscard]] std::size_t free_bytes() const override { return device_->free_bytes(); }
  void drop_spares() override { on_device_.drop_spares(); }
  [[nodiscard]] std::size_t cache_bytes() const override { return device_->cache_bytes(); }
  [[nodiscard]] std::shared_ptr<const void> make_current() const override { return device_->make_current(); }
  std::unique_ptr<Texture> make_texture(const Shape& shape, DType type, const Sampling& sampling) override {
    return device_->make_texture(shape, type, sampling);
  }
  Buffer allocate(std::size_t bytes) override { return on_device_.lend(bytes); }
  Buffer allocate_host(std::size_t bytes) override {
    return (shares_host_memory() ? on_device_ : on_host_).lend(bytes);
  }
  Buffer allocate_shared(std::size_t bytes, const Sharing& sharing) override {
    return device_->allocate_shared(bytes, sharing);
  }
  [[nodiscard]] bool reaches(const std::byte* pointer) const override { return device_->reaches(pointer); }
  std::unique_ptr<Stream> borrow_stream(void* native) override { return device_->borrow_stream(native); }
  std::unique_ptr<Stream> make_stream() override { return device_->make_stream(); }
  std::unique_ptr<Event> make_event() override { return device_->make_event(); }
  std::unique_ptr<Kernel> load(const Binary& binary) override { return device_->load(binary); }

 private:
  std::shared_ptr<Device> device_;
  Pool on_host_;
  Pool on_device_;
};

}  // namespace

std::unique_ptr<Device> with_buffer_pool(std::shared_ptr<Device> device, std::size_t host_bytes,
                                         std::size_t device_bytes) {
  return std::make_unique<PooledDevice>(std::move(device), host_bytes, device_bytes);
}

}  // namespace ferry::detail
