#include "device/cuda/cuda_stream.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "device/cuda/cuda_kernel.hpp"
#include "system/traffic_meter.hpp"

namespace ferry::detail::cuda {
namespace {

// More calls of the driver than this for one copy are worth compiling a kernel for.
constexpr std::size_t kMostCallsOfACopy = 64;

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(const Context& context) : context_(context) {
    // A thread that waits for it sleeps, and leaves its core to the threads that read and write.
    driver().check(context.enter()->cuEventCreate(&event_, CU_EVENT_BLOCKING_SYNC), "create an event");
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override { context_.enter()->cuEventDestroy(event_); }

  static CUevent handle(const Event& event) { return static_cast<const CudaEvent&>(event).event_; }

  void wait() const override { driver().check(context_.enter()->cuEventSynchronize(event_), "run"); }

  [[nodiscard]] bool is_passed() const override {
    const CUresult result = context_.enter()->cuEventQuery(event_);
    if (result != CUDA_ERROR_NOT_READY) driver().check(result, "run");
    return result == CUDA_SUCCESS;
  }
  [[nodiscard]] double seconds_since(const Event& earlier) const override {
    float milliseconds = 0;
    driver().check(context_.enter()->elapsed_time(&milliseconds, handle(earlier), event_), "time its work");
    return milliseconds / 1000.0;
  }

 private:
  const Context& context_;
  CUevent event_ = nullptr;
};

class CudaStream final : public Stream {
 public:
  CudaStream(const Context& context, std::optional<CUstream> borrowed, std::function<StridedCopy()> load_copy = {})
      : context_(context),
        max_pitch_(static_cast<std::size_t>(context.attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH))),
        stream_(borrowed.value_or(nullptr)),
        is_borrowed_(borrowed.has_value()),
        load_copy_(std::move(load_copy)) {
    // Non-blocking: a library's work on the default stream does not stall the pipeline.
    if (!is_borrowed_) check(cu()->cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  }
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override {
    if (is_borrowed_) return;
    cu()->cuStreamSynchronize(stream_);  // After a failure, work may still be using buffers that are about to go.
    cu()->cuStreamDestroy(stream_);
  }

  void copy_in(std::byte* device, const std::byte* host, std::size_t bytes) override {
    if (bytes > 0) check(cu()->cuMemcpyHtoDAsync(address_of(device), host, bytes, stream_), "copy in");
    count_traffic(&Traffic::to_device, bytes);
  }

  void copy_out(std::byte* host, const std::byte* device, std::size_t bytes) override {
    if (bytes > 0) check(cu()->cuMemcpyDtoHAsync(host, address_of(device), bytes, stream_), "copy out");
    count_traffic(&Traffic::from_device, bytes);
  }

  // One call does up to two of the loops. An outer loop's strides are multiples of an inner one's.
  void copy(std::byte* to, const std::byte* from, const Runs& runs) override {
    const auto& loops = runs.loops;
    const bool pitched = !loops.empty() && std::max(loops[0].to_stride, loops[0].from_stride) <= max_pitch_;
    const auto describe = [&](auto copy, std::size_t to_at, std::size_t from_at) {
      copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
      copy.srcDevice = address_of(from + from_at);
      copy.dstDevice = address_of(to + to_at);
      copy.srcPitch = loops[0].from_stride;
      copy.dstPitch = loops[0].to_stride;
      copy.WidthInBytes = runs.bytes;
      copy.Height = loops[0].count;
      return copy;
    };
    CUresult result = CUDA_SUCCESS;
    const auto copy_block = [&](std::size_t to_at, std::size_t from_at) {
      if (result != CUDA_SUCCESS) return;
      if (loops.size() == 1) {
        const auto rows = describe(CUDA_MEMCPY2D{}, to_at, from_at);
        result = cu()->cuMemcpy2DAsync(&rows, stream_);
        return;
      }
      auto planes = describe(CUDA_MEMCPY3D{}, to_at, from_at);
      planes.srcHeight = loops[1].from_stride / loops[0].from_stride;
      planes.dstHeight = loops[1].to_stride / loops[0].to_stride;
      planes.Depth = loops[1].count;
      result = cu()->cuMemcpy3DAsync(&planes, stream_);
    };
    if (pitched) {
      const std::size_t inner = std::min<std::size_t>(loops.size(), 2);
      if (copy_by_kernel(to, from, runs, inner)) return;
      runs.for_each(copy_block, inner);
      // The driver may reject pitches that cuMemAllocPitch did not choose.
      if (result != CUDA_ERROR_INVALID_VALUE) return check(result, "copy");
    }
    if (copy_by_kernel(to, from, runs, 0)) return;
    runs.for_each([&](std::size_t to_at, std::size_t from_at) { copy_run(to + to_at, from + from_at, runs.bytes); });
  }

  void fill(std::byte* to, std::size_t count, const Element& value, std::size_t element_bytes) override {
    if (count == 0) return;
    std::array<unsigned, kMaxElementBytes / 4> words{};
    std::memcpy(words.data(), value.bytes.data(), sizeof words);
    const CUdeviceptr address = address_of(to);
    const std::size_t total = count * element_bytes;
    if (element_bytes == 1 || value == Element{}) {
      return check(cu()->cuMemsetD8Async(address, static_cast<unsigned char>(words[0]), total, stream_), "fill");
    }
    if (element_bytes == 2) {
      return check(cu()->cuMemsetD16Async(address, static_cast<unsigned short>(words[0]), count, stream_), "fill");
    }
    if (element_bytes == 4) return check(cu()->cuMemsetD32Async(address, words[0], count, stream_), "fill");
    // There is no wider memset: write one element, and double it.
    for (std::size_t i = 0; i < element_bytes / 4; ++i) {
      check(cu()->cuMemsetD32Async(address + (4 * i), words.at(i), 1, stream_), "fill");
    }
    for (std::size_t done = element_bytes; done < total; done *= 2)
      copy_run(to + done, to, std::min(done, total - done));
  }

  void launch(const Kernel& kernel, const Launch& launch, std::span<void*> args) override {
    static_cast<const CudaKernel&>(kernel).launch(stream_, launch, args);
  }

  void call(std::function<void()>& work) override {
    check(cu()->cuLaunchHostFunc(
              stream_, [](void* function) { (*static_cast<std::function<void()>*>(function))(); }, &work),
          "run");
  }

  void record(Event& event) override { check(cu()->cuEventRecord(CudaEvent::handle(event), stream_), "run"); }
  void wait_for(const Event& event) override {
    check(cu()->cuStreamWaitEvent(stream_, CudaEvent::handle(event), 0), "run");
  }
  void finish() override { check(cu()->cuStreamSynchronize(stream_), "run"); }

  void* native() override { return stream_; }

 private:
  [[nodiscard]] Context::Current cu() const { return context_.enter(); }
  static void check(CUresult result, std::string_view doing) { driver().check(result, doing); }

  void copy_run(std::byte* to, const std::byte* from, std::size_t bytes) {
    check(cu()->cuMemcpyDtoDAsync(address_of(to), address_of(from), bytes, stream_), "copy");
  }

  /// False if the driver should do it, with a call for the `inner` loops.
  bool copy_by_kernel(std::byte* to, const std::byte* from, const Runs& runs, std::size_t inner) {
    std::size_t calls = 1;
    for (const Runs::Loop& loop : std::span(runs.loops).subspan(inner)) calls *= loop.count;
    if (calls <= kMostCallsOfACopy) return false;
    try {
      if (load_copy_) strided_copy_ = std::exchange(load_copy_, nullptr)();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a job of cubins may run without NVRTC.
    }
    if (strided_copy_) strided_copy_(*this, to, from, runs);
    return strided_copy_ != nullptr;
  }

  const Context& context_;
  std::size_t max_pitch_;
  CUstream stream_;
  bool is_borrowed_;
  std::function<StridedCopy()> load_copy_;
  StridedCopy strided_copy_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(const Context& context, std::function<StridedCopy()> load_copy) {
  return std::make_unique<CudaStream>(context, std::nullopt, std::move(load_copy));
}

std::unique_ptr<Stream> borrow_stream(const Context& context, CUstream stream) {
  CUcontext owner = nullptr;
  driver().check(context.enter()->cuStreamGetCtx(stream, &owner), "describe a stream");
  if (owner != context.handle()) refuse({}, "the CUDA stream does not belong to this GPU's primary context");
  return std::make_unique<CudaStream>(context, stream);
}

std::unique_ptr<Event> make_event(const Context& context) { return std::make_unique<CudaEvent>(context); }

}  // namespace ferry::detail::cuda
