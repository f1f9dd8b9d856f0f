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
  /// `total` is the memory that the driver reports for the GPU. Without it, the card has its model's usual memory.
  NominalMachine(const MachineProfile& model, std::optional<std::size_t> memory,
                 std::optional<std::size_t> total = std::nullopt)
      : profile(&model), budget(memory, model.is_gpu, nominal_card_bytes(total.value_or(model.device.memory_bytes))) {}

  [[nodiscard]] bool is_gpu() const { return profile->is_gpu; }
  /// What every card of this model has, within `--memory`.
  [[nodiscard]] std::size_t card_bytes() const { return budget.card_bytes(); }
};

}  // namespace ferry::detail
