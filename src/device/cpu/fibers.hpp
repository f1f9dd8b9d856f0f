// Runs a block whose threads wait for each other: each thread is a fiber, and all of them share one worker.
#pragma once

#include <cstddef>

#include "compile/runtime/cpu/ferry/abi.h"

namespace ferry::detail {

/// Throws if the threads wait for each other in a way that can never end.
void run_block_on_fibers(const abi::Module& module, const abi::Launch& launch, unsigned long long block);

/// Of this worker's stacks for so many threads.
char* const* stack_tops(std::size_t threads);

/// For a module's `hooks`.
abi::Hooks fiber_hooks();

/// Whether a shuffle has read a lane that took no part in it, since this was last asked.
bool has_read_an_absent_lane();
/// What such a shuffle gives. CUDA leaves it undefined, and it starts as 0, which code that does this counts on.
void set_absent_lane_bits(unsigned long long bits);

}  // namespace ferry::detail
