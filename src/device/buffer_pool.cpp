#include "device/buffer_pool.hpp"

#include <map>
#include <mutex>

namespace ferry::detail {
namespace {

class PooledDevice final : public Device {
 public:
  PooledDevice(std::shared_ptr<Device> device, std::size_t bytes) : device_(std::move(device)), capacity_(bytes) {}

  [[nodiscard]] std::string name() const override { return device_->name(); }
  [[nodiscard]] Target target() const override { return device_->target(); }
  [[nodiscard]] bool shares_host_memory() const override { return device_->shares_host_memory(); }
  [[nodiscard]] std::size_t free_bytes() const override { return device_->free_bytes(); }
  Buffer allocate(std::size_t bytes) override { return lend({false, bytes}); }
  Buffer allocate_host(std::size_t bytes) override { return lend({true, bytes}); }
  Buffer allocate_shared(std::size_t bytes, const Sharing& sharing) override {
    return device_->allocate_shared(bytes, sharing);
  }
  [[nodiscard]] bool reaches(const std::byte* pointer) const override { return device_->reaches(pointer); }
  std::unique_ptr<Stream> borrow_stream(void* native) override { return device_->borrow_stream(native); }
  std::unique_ptr<Stream> make_stream() override { return device_->make_stream(); }
  std::unique_ptr<Event> make_event() override { return device_->make_event(); }
  std::unique_ptr<Kernel> load(const Binary& binary) override { return device_->load(binary); }

 private:
  /// Whether it is on the host, and its size.
  using Key = std::pair<bool, std::size_t>;

  Buffer lend(const Key& key) {
    const std::lock_guard lock(mutex_);
    auto spare = spares_.extract(key);
    if (!spare.empty()) held_ -= key.second;
    const auto buffer = std::make_shared<Buffer>(!spare.empty() ? std::move(spare.mapped())
                                                 : key.first    ? device_->allocate_host(key.second)
                                                                : device_->allocate(key.second));
    return {buffer->get(), [this, key, buffer](std::byte*) { take_back(key, std::move(*buffer)); }};
  }

  void take_back(const Key& key, Buffer buffer) {
    const std::lock_guard lock(mutex_);
    if (held_ + key.second > capacity_ || spares_.size() >= 64) {
      spares_.clear();
      held_ = 0;
    }
    if (key.second > capacity_) return;
    held_ += key.second;
    spares_.emplace(key, std::move(buffer));
  }

  std::shared_ptr<Device> device_;
  std::size_t capacity_;
  std::mutex mutex_;
  std::multimap<Key, Buffer> spares_;
  std::size_t held_ = 0;
};

}  // namespace

std::unique_ptr<Device> with_buffer_pool(std::shared_ptr<Device> device, std::size_t bytes) {
  return std::make_unique<PooledDevice>(std::move(device), bytes);
}

}  // namespace ferry::detail
