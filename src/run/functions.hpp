#pragma once

#include "device/device.hpp"
#include "device/host_function.hpp"
#include "library/routine.hpp"
#include "plan/plan.hpp"
#include "run/prepare.hpp"

namespace ferry::detail {

/// A job's kernels and host functions, loaded on a device.
class Functions {
 public:
  /// Refuses code that does not load.
  Functions(const Prepared& prepared, Device& device, KernelShelf& shelf);
  Functions(const Prepared& prepared, const Session& session)
      : Functions(prepared, session.device(), session.shelf()) {}

  /// Refuses what only the loaded code can show: a block beyond its bound, an array larger than its constant.
  void check(const Plan& plan) const;

  [[nodiscard]] const Model& model() const { return prepared_.model; }
  [[nodiscard]] Device& device() const { return device_; }
  /// A kernel with variables is loaded anew for each caller, so that tiles under way do not share them.
  [[nodiscard]] std::shared_ptr<const Kernel> kernel(StepId step) const;
  [[nodiscard]] std::unique_ptr<Routine> routine(StepId step) const;
  [[nodiscard]] const HostFunction& host_function(StepId step) const { return host_functions_.at(step); }

 private:
  void check_tile(StepId id, const Box& region) const;

  const Prepared& prepared_;
  Device& device_;
  std::map<StepId, std::shared_ptr<const Kernel>> kernels_;
  std::map<StepId, HostFunction> host_functions_;
};

}  // namespace ferry::detail
