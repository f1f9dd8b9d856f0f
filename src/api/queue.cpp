#include "api/queue.hpp"

namespace ferry::detail {
namespace {

// A host that runs further ahead of the GPU would hold the memory of all that work.
constexpr std::size_t kMaxPending = 256;

}  // namespace

Queue::Queue(ferry::Device device, std::unique_ptr<Stream> stream)
    : device_(std::move(device)), stream_(std::move(stream)), timeline_(*state_of(device_).device, *stream_) {}

Queue::~Queue() {
  try {
    finish();
  } catch (const Error& error) {
    library_log().detail("ferry: a stream ended after a failure: " + error.message());
  }
}

NominalMachine Queue::nominal() const {
  if (!is_gpu()) return {cpu_profile(), SIZE_MAX};
  return {gpu_profile(device_.info().name, state_of(device_).device->target().capability()), SIZE_MAX};
}

void Queue::keep(std::shared_ptr<const void> used) {
  if (is_gpu()) used_.push_back(std::move(used));
}

void Queue::submit(std::string_view name, std::size_t bytes, const Where& where, const std::function<void()>& enqueue) {
  if (library_log().shows(Verbosity::kVerbose))
    library_log().detail(fmt::format("ferry: {}:{}: {}, {} bytes", where.file_name(), where.line(), name, bytes));
  timeline_.span([&] { return trace::Label{std::string(name), bytes, {}, where}; }, enqueue);
  if (!is_gpu()) return;
  std::unique_ptr<Event> done;
  if (pending_.size() == kMaxPending) pending_.front().done->wait();
  for (; !pending_.empty() && pending_.front().done->is_passed(); pending_.pop_front())
    done = std::move(pending_.front().done);
  if (!done) done = state_of(device_).device->make_event();
  stream_->record(*done);
  pending_.push_back({std::move(done), std::exchange(used_, {})});
}

void Queue::on_host(std::function<void()> work) {
  const auto kept = std::make_shared<std::function<void()>>(std::move(work));
  keep(kept);
  stream_->call(*kept);
}

void Queue::finish() {
  stream_->finish();
  timeline_.flush();
  pending_.clear();
  used_.clear();
}

void Queue::check(const ferry::Array& array, bool is_written, std::string_view what) const {
  const BufferState& buffer = state_of(array.buffer());
  if (buffer.device && buffer.device != device_ && !buffer.is_portable) {
    refuse({}, "{} belongs to {}, and the stream to {}; copy it through host memory", what,
           state_of(*buffer.device).device->name(), state_of(device_).device->name());
  }
  if (is_written && buffer.is_read_only) refuse({}, "{} is read-only", what);
}

bool Queue::kernels_reach(const ferry::Array& array) const {
  return !is_gpu() || is_on_gpu(array) || array.buffer().memory() == Memory::kMapped;
}

bool Queue::is_on_gpu(const ferry::Array& array) const {
  return is_gpu() && (array.buffer().memory() == Memory::kDevice || array.buffer().memory() == Memory::kManaged);
}

}  // namespace ferry::detail
