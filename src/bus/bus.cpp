#include "bus/bus.hpp"

namespace ferry::detail {

Bus::Bus(Device& device, KernelCache& kernel_cache, const BusSize& size)
    : device_(device),
      kernel_cache_(kernel_cache),
      size_(size),
      ring_(device, size),
      stream_(device.make_stream()),
      timeline_(device, *stream_) {}

trace::Label Bus::labelled(const Labeller& label, std::string_view stage, std::size_t bytes) {
  return label ? label(stage, bytes) : trace::Label{std::string(stage), bytes};
}

// The stream's work is in order, so one buffer serves slab after slab.
std::byte* Bus::staging(std::size_t bytes) {
  if (staging_ && bytes > size_.staging_bytes) {
    stream_->finish();
    staging_.reset();
  }
  if (bytes > size_.staging_bytes) size_.staging_bytes = size_.slab_bytes;
  if (!staging_) staging_ = device_.allocate(size_.staging_bytes);
  return staging_.get();
}

const GpuConverter& Bus::converter() { return converter_ ? *converter_ : converter_.emplace(device_, kernel_cache_); }

std::byte* Bus::doubts() {
  if (!doubts_) doubts_ = device_.allocate(2 * sizeof(Doubt));
  return doubts_.get();
}

void Bus::finish() {
  check_uploads();
  ring_.finish(*stream_);
  if (host_downloads_.empty()) return;
  for (const auto& download : std::exchange(host_downloads_, {})) download();
  ring_.finish(*stream_);
}

}  // namespace ferry::detail
