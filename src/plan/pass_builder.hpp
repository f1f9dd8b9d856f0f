// What one tile of a pass does: its buffers, and the operations on them.
#pragma once

#include "plan/group.hpp"

namespace ferry::detail {

/// The arrays that a resident loop keeps on the device.
struct ResidentSet {
  std::set<ArrayId> arrays;
  std::set<ArrayId> mirrored;  ///< Those that something also reads from their storage, in every round.
};

/// The pass for a group, with no workers or memory yet. A result that is read later has Storage::kMemory for now.
/// `spare_bytes` is more room on the device for arrays that several tiles want.
Pass build_pass(const Program& program, const Group& group, const Tiling& tiling, const Machine& machine,
                const ResidentSet& kept = {}, std::size_t spare_bytes = 0);

/// One step, for a caller that holds the whole arrays. That fills all slots, a reduction's too, and takes the results.
Pass build_lone_step(const Program& program, StepId id, const Tiling& tiling);

/// The pass that copies an output to its file, and tiles for it that depend on no rank count.
Pass build_save(const Program& program, ArrayId output, const Tiling& tiling);
Tiling tiling_to_save(const Program& program, ArrayId output, const NominalMachine& nominal);

/// The passes that load a resident loop's arrays, and that store `written` after it.
Pass build_entry(const Program& program, const Tiling& tiling, const ResidentSet& kept);
Pass build_exit(const Program& program, const Group& after, const Tiling& tiling, const std::set<ArrayId>& written);

}  // namespace ferry::detail
