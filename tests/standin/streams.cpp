// Streams and events.
#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "state.hpp"

using Clock = std::chrono::steady_clock;

struct CUevent_st {
  // Of its last record.
  std::shared_ptr<CUstream_st> stream;
  std::size_t position = 0;
  std::shared_ptr<std::optional<Clock::time_point>> passed;

  void reach() const {
    if (stream) stream->run_until(position);
  }
};

void CUstream_st::run_until(std::size_t count) {
  while (done < count && !waiting.empty()) {
    const std::function<void()> work = std::move(waiting.front());
    waiting.pop_front();
    ++done;
    if (context->fault == CUDA_SUCCESS) work();
  }
}

namespace standin {
namespace {

const std::shared_ptr<CUstream_st>& known(CUstream stream) {
  const auto found = state().streams.find(stream);
  if (found == state().streams.end()) violation("the default stream, or one that does not exist, was used");
  if (stream->context != current_context()) violation("a stream of another context was used");
  return found->second;
}

}  // namespace

void enqueue(CUstream stream, std::function<void()> work) {
  known(stream)->waiting.push_back(std::move(work));
  const auto& streams = state().streams;
  long long& most = state().counters["most_busy_streams"];
  most = std::max<long long>(
      most, std::count_if(streams.begin(), streams.end(), [](const auto& s) { return !s.second->waiting.empty(); }));
}

}  // namespace standin

using namespace standin;  // NOLINT(google-build-using-namespace): the driver's functions are global.

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return in_context([&] {
    if (flags != CU_STREAM_NON_BLOCKING) violation("a stream was created that waits for the default stream");
    auto created = std::make_shared<CUstream_st>();
    created->context = current_context();
    *stream = created.get();
    state().streams[*stream] = std::move(created);
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return in_context([&] {
    if (!known(stream)->waiting.empty()) violation("a stream was destroyed with work that nothing waited for");
    state().streams.erase(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return in_context([&] { known(stream)->run_until(stream->enqueued()); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return in_context([&] { enqueue(stream, [recorded = *event] { recorded.reach(); }); });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return in_context([&] {
    require(state().streams.contains(stream), CUDA_ERROR_INVALID_HANDLE);
    *context = stream->context;
  });
}

// CUDA calls it on a thread of its own, where no call of the driver is allowed.
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return in_context([&] {
    enqueue(stream, [=] {
      CUcontext context = std::exchange(current_context(), nullptr);
      function(data);
      current_context() = context;
    });
  });
}

CUresult cuEventQuery(CUevent event) {
  return in_context([&] { require(!event->passed || event->passed->has_value(), CUDA_ERROR_NOT_READY); });
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return in_context([&] { *event = new CUevent_st; });
}

CUresult cuEventDestroy(CUevent event) {
  return in_context([&] { delete event; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context([&] {
    const auto passed = std::make_shared<std::optional<Clock::time_point>>();
    enqueue(stream, [passed] { *passed = Clock::now(); });
    *event = {known(stream), stream->enqueued(), passed};
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return in_context([&] { event->reach(); });
}

#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return in_context([&] {
    require(start->passed && end->passed, CUDA_ERROR_INVALID_HANDLE);
    require(start->passed->has_value() && end->passed->has_value(), CUDA_ERROR_NOT_READY);
    *milliseconds = std::chrono::duration<float, std::milli>(**end->passed - **start->passed).count();
  });
}
