#pragma once

#include "device/device.hpp"
#include "device/host_function.hpp"
#include "io/source.hpp"
#include "ops/routine.hpp"
#include "plan/plan.hpp"
#include "session/kernel_cache.hpp"

namespace ferry::detail {

/// What two streams cannot share: kernels with variables, and libraries' handles. One stream's work is in order, so it
/// can use these again without waiting.
struct StreamCode {
  static constexpr std::size_t kMaxKernels = 512;

  std::map<fs::path, std::shared_ptr<const Kernel>> kernels;
  std::map<std::pair<std::string, DType>, std::shared_ptr<Routine>> routines;
};

/// A job's kernels and host functions, loaded on a device.
class LoadedProgram {
 public:
  /// Refuses code that does not load. `binaries` has an entry for each step. It borrows its arguments.
  /// A GPU may load ferry's own kernels and the libraries in the background. The user's are there at once, since their
  /// launches are checked before the run.
  LoadedProgram(const Program& program, const std::vector<Binary>& binaries, Device& device, KernelCache& kernel_cache,
                bool in_background = false);

  /// Throws the refusal of what has not loaded in the background. Whatever needs that code waits too.
  void wait() const { own_kernels_.get(); }

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] KernelCache& kernel_cache() const { return kernel_cache_; }
  /// The copy that all streams share, for its limits.
  [[nodiscard]] const Kernel& shared_kernel(StepId step) const { return *loaded_kernel(step); }
  /// These take from `code` what a stream must have for itself, or add it there.
  [[nodiscard]] std::shared_ptr<const Kernel> kernel(StepId step, StreamCode& code) const;
  [[nodiscard]] std::shared_ptr<Routine> routine(StepId step, StreamCode& code) const;
  [[nodiscard]] const HostFunction& host_function(StepId step) const { return host_functions_.at(step); }
  /// Null unless it is a Python step.
  [[nodiscard]] const PythonFunction* python_function(StepId step) const { return binaries_[step].python.get(); }

 private:
  using Kernels = std::map<StepId, std::shared_ptr<const Kernel>>;

  [[nodiscard]] const std::shared_ptr<const Kernel>& loaded_kernel(StepId step) const;

  const Program& program_;
  const std::vector<Binary>& binaries_;
  Device& device_;
  KernelCache& kernel_cache_;
  Kernels users_kernels_;
  std::shared_future<Kernels> own_kernels_;
  std::map<StepId, HostFunction> host_functions_;
};

}  // namespace ferry::detail
