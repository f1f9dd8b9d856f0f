// How much memory a pass takes.
#pragma once

#include "plan/plan.hpp"

namespace ferry::detail {

/// The bytes of the buffers that change from tile to tile.
std::size_t working_set(const Pass& pass);

/// What a rank needs to run `pass` with so many workers, apart from resident arrays and decoded chunks.
Footprint footprint_of(const Program& program, const Pass& pass, int workers, const Machine& machine);

/// The bytes of decoded chunks that it must keep, so as to decode none twice.
std::size_t chunk_cache_wanted(const Program& program, const Pass& pass);

/// Gives the pass as many workers as fit, and room for the chunks that its tiles share.
void size_pass(const Program& program, Pass& pass, const Machine& machine);

}  // namespace ferry::detail
