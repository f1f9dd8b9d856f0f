// One step, run on arrays in memory, tile by tile and with guards around everything that it is given.
#pragma once

#include "run/invoker.hpp"

namespace ferry::detail {

/// Each array's contents.
using State = std::vector<std::vector<std::byte>>;

/// A promise that a step has broken.
class Finding : public Error {
 public:
  Finding(const Place& place, const std::string& message) : Error(Status::kFailed, place, message) {}
};

/// The arrays that the step writes, after it has run on `before` in the tiles of `tiling`.
/// Throws a Finding if it faults, writes outside an array, or changes an array that is not its to change.
std::map<ArrayId, std::vector<std::byte>> run_trial(const Functions& functions, StepId step, const Tiling& tiling,
                                                    const State& before);

}  // namespace ferry::detail
