// A stand-in for libcuda.so.1 that is strict where a GPU is, and runs kernels through the CPU device's compiler.
// It shows ordering and bookkeeping, never speed. docs/testing.md lists its settings.
#pragma once

#include <cuda.h>

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "device/device.hpp"

struct CUctx_st {
  int gpu = 0;  // Among all of the machine's, visible or not.
  int users = 0;
  std::size_t allocated = 0;
  std::optional<std::size_t> taken;                                      // By another process, once that has started.
  std::map<CUstream, std::shared_ptr<CUstream_st>> default_streams;      // By their handles, 1 and 2.
  std::map<std::string, std::chrono::steady_clock::time_point> engines;  // When each falls idle.
  CUresult fault = CUDA_SUCCESS;                                         // Once set, every later call fails with it.
};

/// Work waits here until the host asks for a result that depends on it, which is the latest that a GPU could do it.
struct CUstream_st {
  CUcontext context = nullptr;
  std::deque<std::function<void()>> waiting;
  std::size_t done = 0;
  std::chrono::steady_clock::time_point idle_at;  // If work is given times.

  [[nodiscard]] std::size_t enqueued() const { return done + waiting.size(); }
  void run_until(std::size_t count);
};

namespace standin {

struct Allocation {
  CUcontext context = nullptr;
  std::size_t bytes = 0;
  std::byte* data = nullptr;  ///< Where its bytes really are. The address that callers get cannot be read.
  ferry::detail::Buffer owner;
  ferry::detail::Buffer addresses;
  bool is_portable = false;
  bool is_managed = false;
};

/// Queued work holds this, so that freeing memory under it is noticed.
struct Region {
  std::shared_ptr<Allocation> allocation;
  std::byte* data = nullptr;
};

struct State {
  std::recursive_mutex mutex;
  bool initialised = false;
  std::vector<CUctx_st> contexts;  // By visible ordinal.
  std::map<CUstream, std::shared_ptr<CUstream_st>> streams;
  std::map<std::uintptr_t, std::shared_ptr<Allocation>> device_memory;
  std::map<std::uintptr_t, std::shared_ptr<Allocation>> pinned_memory;
  std::map<std::string, long long> counters;

  ~State();
};

State& state();
long long setting(const char* name, long long otherwise);
CUcontext& current_context();
/// Adds to a counter of what is held now, and keeps its largest value as `most_NAME`.
void count_held(const std::string& name, long long change);
inline int capability() { return static_cast<int>(setting("STANDIN_ARCH", 90)); }
inline std::size_t memory_limit() { return static_cast<std::size_t>(setting("STANDIN_MEMORY", 4LL << 30U)); }

/// Ends the process with status 70, for a use that real hardware might let pass, or punish only sometimes.
[[noreturn]] void violation(const std::string& what);

/// Runs a call that needs a current context. `body` reports an error by throwing its CUresult.
CUresult in_context(const std::function<void()>& body);
inline void require(bool condition, CUresult error = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

/// The part of cuMemcpy3DAsync whose destination is an array.
void copy_to_array(const CUDA_MEMCPY3D& copy, CUstream stream);

void enqueue(CUstream stream, std::function<void()> work);
/// The last work keeps the stream and one engine, IN, KERNEL or OUT, for as long as that engine's setting says.
void occupy(CUstream stream, const std::string& engine);

/// Counts against the memory of the current context; a negative number gives it back.
void take_device_memory(long long bytes);
CUdeviceptr map_to_device(std::byte* data, std::size_t bytes, ferry::detail::Buffer owner);
void unmap_from_device(CUdeviceptr address);
/// These refuse a range that is not inside one allocation of the current context.
Region on_device(CUdeviceptr address, std::size_t bytes);
Region pinned(const void* pointer, std::size_t bytes);

}  // namespace standin
