// What keeps a GPU fed, once a pass has its tiles. None of it changes a result.
#pragma once

#include "core/grid.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// For copying in, computing and copying out.
inline constexpr int kGpuEngines = 3;
/// One for each engine, and one that reads or writes meanwhile.
inline constexpr int kWorkersToFeedAGpu = kGpuEngines + 1;

/// A large shared array is not pinned whole. It goes up in these slabs, kWorkersToFeedAGpu at a time.
Grid upload_slabs(const Array& array);

/// Unpins large shared arrays, makes room for decoding, and counts libraries' workspaces, as far as one worker fits.
void choose_gpu_buffers(const Program& program, Pass& pass, const Machine& machine);

/// What choose_gpu_buffers has added to the pass's memory.
Footprint gpu_extras(const Program& program, const Pass& pass, int workers);
std::size_t pinned_bytes(const Pass& pass, int workers);

/// Lets workers pin more than they need where a later pass can then use the same blocks, and no peak rises.
void even_out_pinned_blocks(Plan& plan);

}  // namespace ferry::detail
