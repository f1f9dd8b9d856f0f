#include "lower/implementation.hpp"

namespace ferry::detail {
namespace {

bool is_candidate(const Implementation& implementation, const Site& site) {
  const Devices other = site.machine.is_gpu() ? Devices::kCpu : Devices::kGpu;
  return implementation.devices != other && (implementation.suits == nullptr || implementation.suits(site));
}

bool fits_a_tile(const Implementation& implementation, const Site& site) {
  const MemoryBudget& budget = site.machine.budget;
  if (implementation.needs == nullptr || budget.is_unlimited()) return true;
  const TileNeeds needs = implementation.needs(site);
  return needs.elements <= budget.elements_together() && needs.window_bytes <= budget.window_bytes() &&
         needs.workspace_bytes <= budget.tile_bytes();
}

double seconds_of(const Implementation& implementation, const Site& site) {
  return implementation.work == nullptr ? 0 : seconds(implementation.work(site), *site.machine.profile);
}

}  // namespace

// Launches are counted in proportion to the data, so that a small trial of a job takes the ways that the job will.
Work Site::sweep(double bytes) const {
  const auto tile = static_cast<double>(MemoryBudget(std::nullopt, machine.is_gpu()).tile_bytes());
  return {.launches = bytes / tile, .memory_bytes = bytes};
}

Work Site::fetch(double bytes) const { return {.read_bytes = bytes, .to_device_bytes = machine.is_gpu() ? bytes : 0}; }

Work Site::spill(double bytes) const {
  return Work{.written_bytes = bytes, .from_device_bytes = machine.is_gpu() ? bytes : 0} + fetch(bytes);
}

const Implementation& choose_implementation(const Site& site) {
  const Implementation* last = nullptr;
  const Implementation* best = nullptr;
  std::optional<double> least;  // Of the best, once it has had a rival.
  for (const Implementation& implementation : site.node.primitive->implementations) {
    if (!is_candidate(implementation, site)) continue;
    last = &implementation;
    if (!fits_a_tile(implementation, site)) continue;
    if (best == nullptr) {
      best = &implementation;
      continue;
    }
    if (!least) least = seconds_of(*best, site);
    if (const double time = seconds_of(implementation, site); time < *least) {
      best = &implementation;
      least = time;
    }
  }
  if (last == nullptr) {
    fail("{} has no implementation for these operands on {}", site.node.primitive->name,
         site.machine.is_gpu() ? "a GPU" : "the CPU");
  }
  return best == nullptr ? *last : *best;
}

}  // namespace ferry::detail
