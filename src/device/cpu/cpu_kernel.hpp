#pragma once

#include "compile/runtime/cpu/ferry/abi.h"
#include "device/device.hpp"
#include "system/thread_pool.hpp"

namespace ferry::detail {

/// CUDA source that was compiled for the host.
class CpuKernel final : public Kernel {
 public:
  explicit CpuKernel(const Binary& binary);

  [[nodiscard]] std::span<std::byte> constant(std::size_t index) const override;
  /// With the largest block that `__launch_bounds__` may allow. The bound itself is known only to a power of two.
  [[nodiscard]] BlockLimits limits() const override;
  /// Runs the kernel to its end, on this thread and any idle threads.
  void run(const Launch& launch, std::span<void*> args, ThreadPool& thread_pool) const;
  /// Runs only these blocks, on this thread.
  void run_blocks(const Geometry& geometry, std::span<void*> args, Index first, Index last) const;

 private:
  void run_rows(const Launch& launch, std::span<void*> args, ThreadPool& thread_pool) const;

  std::unique_ptr<void, int (*)(void*)> library_;
  const abi::Module* module_ = nullptr;
  bool synchronises_;
  bool needs_fibers_;
  bool has_shared_memory_;
  Index launch_bound_;
};

}  // namespace ferry::detail
