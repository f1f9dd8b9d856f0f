#pragma once

#include <algorithm>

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
  /// What this model of GPU has, within `--memory`.
  [[nodiscard]] std::size_t card_bytes() const {
    return std::min(profile->device.memory_bytes, budget.is_given() ? budget.bytes() : SIZE_MAX);
  }
};

}  // namespace ferry::detail
