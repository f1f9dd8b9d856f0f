// Devices, contexts and errors.
#include <unistd.h>

#include <cstring>

#include "compile/cubin.hpp"
#include "start_up.hpp"
#include "state.hpp"

namespace standin {
namespace {

std::string uuid_of(int gpu) {
  return fmt::format("GPU-{0:02x}{0:02x}{0:02x}{0:02x}-0000-0000-0000-000000000000", 0xa0 + gpu);
}

// As the real driver does, it stops at the first entry that names no GPU.
std::vector<int> visible_gpus() {
  const auto count = static_cast<int>(setting("STANDIN_GPUS", 1));
  const auto list = ferry::detail::environment("CUDA_VISIBLE_DEVICES");
  std::vector<int> gpus;
  for (int gpu = 0; !list && gpu < count; ++gpu) gpus.push_back(gpu);
  for (const std::string& name : ferry::detail::split(list.value_or(""), ",")) {
    int gpu = 0;
    while (gpu < count && name != std::to_string(gpu) && !(name.size() > 4 && uuid_of(gpu).starts_with(name))) ++gpu;
    if (gpu == count) break;
    gpus.push_back(gpu);
  }
  return gpus;
}

CUresult on_gpu(CUdevice device, const std::function<void(CUctx_st&)>& body) {
  const std::lock_guard lock(state().mutex);
  if (!state().initialised) return CUDA_ERROR_NOT_INITIALIZED;
  if (device < 0 || device >= std::ssize(state().contexts)) return CUDA_ERROR_INVALID_DEVICE;
  body(state().contexts[static_cast<std::size_t>(device)]);
  return CUDA_SUCCESS;
}

CUresult describe(CUresult error, const char** text, bool name) {
#define FERRY_ERROR(code, meaning) \
  {                                \
    code, { #code, meaning }       \
  }
  static const std::map<CUresult, std::pair<const char*, const char*>> errors{
      FERRY_ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
      FERRY_ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
      FERRY_ERROR(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the driver does not match its kernel module"),
      FERRY_ERROR(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "too many resources"),
      FERRY_ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "no image for this GPU"),
      FERRY_ERROR(CUDA_ERROR_NO_DEVICE, "no device"),
      FERRY_ERROR(CUDA_ERROR_DEVICE_UNAVAILABLE, "the device is busy"),
      FERRY_ERROR(CUDA_ERROR_INVALID_CONTEXT, "no context is current"),
      FERRY_ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
      FERRY_ERROR(CUDA_ERROR_INVALID_IMAGE, "invalid image"),
      FERRY_ERROR(CUDA_ERROR_NOT_FOUND, "not found"),
      FERRY_ERROR(CUDA_ERROR_NOT_READY, "not ready"),
      FERRY_ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
      FERRY_ERROR(CUDA_ERROR_ASSERT, "an assertion failed"),
  };
  const auto found = errors.find(error);
  if (found == errors.end()) return CUDA_ERROR_INVALID_VALUE;
  *text = name ? found->second.first : found->second.second;
  return CUDA_SUCCESS;
}

}  // namespace

State::~State() {
  const auto prefix = ferry::detail::environment("STANDIN_LOG");
  if (!prefix || counters.empty()) return;
  ferry::detail::Strings fields;
  for (const auto& [name, count] : counters) fields.push_back(fmt::format("\"{}\": {}", name, count));
  ferry::detail::write_file(fmt::format("{}.{}", *prefix, ::getpid()), "{" + ferry::detail::join(fields) + "}\n");
}

State& state() {
  static State one;
  return one;
}

// Its first entry stays, and is null.
std::vector<CUcontext>& context_stack() {
  static thread_local std::vector<CUcontext> stack{nullptr};
  return stack;
}

CUcontext& current_context() { return context_stack().back(); }

void count_held(const std::string& name, long long change) {
  long long& most = state().counters["most_" + name];
  most = std::max(most, state().counters[name] += change);
}

long long setting(const char* name, long long otherwise) {
  const auto text = ferry::detail::environment(name);
  return text ? std::stoll(*text) : otherwise;
}

void violation(const std::string& what) {
  fmt::print(stderr, "stand-in driver: {}\n", what);
  ::_exit(70);
}

CUresult in_context(const std::function<void()>& body) {
  const std::lock_guard lock(state().mutex);
  CUcontext context = current_context();
  if (context == nullptr || context->users == 0) violation("a call was made with no current context");
  if (context->fault != CUDA_SUCCESS) return context->fault;
  try {
    body();
  } catch (const CUresult& error) {
    return error;
  }
  return context->fault;
}

}  // namespace standin

using standin::on_gpu;
using standin::state;

CUresult cuInit(unsigned flags) {
  const std::lock_guard lock(state().mutex);
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (const auto error = standin::setting("STANDIN_INIT_ERROR", 0); error != 0) return static_cast<CUresult>(error);
  if (state().initialised) return CUDA_SUCCESS;
  for (const int gpu : standin::visible_gpus()) state().contexts.push_back({gpu});
  state().initialised = !state().contexts.empty();
  return state().initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** text) { return standin::describe(error, text, true); }
CUresult cuGetErrorString(CUresult error, const char** text) { return standin::describe(error, text, false); }

CUresult cuDeviceGetCount(int* count) {
  return on_gpu(0, [&](CUctx_st&) { *count = static_cast<int>(state().contexts.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return on_gpu(ordinal, [&](CUctx_st&) { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return on_gpu(device,
                [&](CUctx_st&) { std::snprintf(name, static_cast<std::size_t>(length), "stand-in, not a GPU"); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return on_gpu(device, [&](CUctx_st& context) {
    *uuid = {};
    std::memset(uuid->bytes, 0xa0 + context.gpu, 4);
  });
}

CUresult cuDeviceGetPCIBusId(char* text, int length, CUdevice device) {
  return on_gpu(device, [&](CUctx_st& context) {
    std::snprintf(text, static_cast<std::size_t>(length), "FFFF:%02X:00.0", context.gpu);
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return on_gpu(device, [&](CUctx_st&) { *bytes = standin::memory_limit(); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const std::map<CUdevice_attribute, long long> attributes{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, standin::capability() / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, standin::capability() % 10},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 16},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
       ferry::detail::shared_bytes_per_block(standin::capability())},
      {CU_DEVICE_ATTRIBUTE_MAX_PITCH, standin::setting("STANDIN_MAX_PITCH", INT32_MAX)},
  };
  if (!attributes.contains(attribute)) standin::violation("an attribute that it does not know was asked for");
  return on_gpu(device, [&](CUctx_st&) { *value = static_cast<int>(attributes.at(attribute)); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* retained, CUdevice device) {
  if (!standin::start_up("CONTEXT") || standin::setting("STANDIN_BUSY", 0) != 0) return CUDA_ERROR_DEVICE_UNAVAILABLE;
  return on_gpu(device, [&](CUctx_st& context) {
    ++context.users;
    state().counters["gpu"] = context.gpu;
    *retained = &context;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return on_gpu(device, [](CUctx_st& context) {
    if (--context.users > 0) return;
    if (context.fault == CUDA_SUCCESS && context.allocated > 0)
      standin::violation("a context ended with memory still allocated");
    context = {context.gpu};
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_VALUE;
  standin::context_stack().push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (standin::context_stack().size() == 1) return CUDA_ERROR_INVALID_CONTEXT;
  if (context != nullptr) *context = standin::current_context();
  standin::context_stack().pop_back();
  return CUDA_SUCCESS;
}

// It replaces the top of the stack.
CUresult cuCtxSetCurrent(CUcontext context) {
  cuCtxPopCurrent(nullptr);
  return context == nullptr ? CUDA_SUCCESS : cuCtxPushCurrent(context);
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = standin::current_context();
  return CUDA_SUCCESS;
}

// For tests that run in the driver's own process.
extern "C" long long cuStandinCounter(const char* name) {
  const std::lock_guard lock(state().mutex);
  return state().counters[name];
}
