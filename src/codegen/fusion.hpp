// Which tasks share a kernel, and in what order the kernels run.
#pragma once

#include "lower/lowering.hpp"

namespace ferry::detail::codegen {

/// Stores that one loop does together, or one step of an implementation's own.
struct Fusion {
  Dims space;  ///< The dims that it loops over, slowest first.
  std::vector<const Task*> tasks;

  /// Those of all its stores.
  [[nodiscard]] Terms values() const;
};

struct Schedule {
  std::vector<Fusion> fusions;
  /// Temporary arrays whose contents go straight to the array that would only have been a copy of them.
  std::unordered_map<ArrayId, ArrayId> replaced;

  [[nodiscard]] ArrayId array(ArrayId id) const { return replaced.contains(id) ? replaced.at(id) : id; }
};

/// What it takes to do `results`, which are plain stores, and to fill `checks`. Tasks that they do not need are left
/// out. It may change the results, and borrows them and the lowering's tasks.
Schedule schedule(Lowering& lowering, std::vector<Task>& results, const std::vector<ArrayId>& checks);

}  // namespace ferry::detail::codegen
