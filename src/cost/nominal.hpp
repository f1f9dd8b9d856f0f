#pragma once

#include "cost/budget.hpp"
#include "cost/profile.hpp"

namespace ferry::detail {

/// All that a choice may know of the machine if it can change a result's bits: the model of the device, and
/// `--memory`. It has no ranks, threads, streams, free memory or measured rates, so code that gets only this cannot
/// depend on them.
struct NominalMachine {
  const MachineProfile* profile = &cpu_profile();
  MemoryBudget budget;

  NominalMachine() = default;
  NominalMachine(const MachineProfile& model, std::optional<std::size_t> memory)
      : profile(&model), budget(memory, model.is_gpu) {}

  [[nodiscard]] bool is_gpu() const { return profile->is_gpu; }
};

}  // namespace ferry::detail
