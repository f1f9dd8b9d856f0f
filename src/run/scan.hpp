#pragma once

#include "cluster/world.hpp"
#include "input/manifest.hpp"

namespace ferry::detail {

/// Has all ranks look at a share of the job's files, if there are many. The first gets all that they have found.
/// A file that cannot be read is left out, for the first to report when it comes to it.
Manifest scan_files(const Job& job, const World& world, const CancelToken& cancel);

}  // namespace ferry::detail
