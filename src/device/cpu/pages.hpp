#pragma once

#include "device/device.hpp"

namespace ferry::detail {

/// Zeroed memory, aligned to a page, that is returned to the system when freed. An access up to `guard_bytes` before
/// it or after its last page faults.
Buffer allocate_pages(std::size_t bytes, std::size_t guard_bytes);

}  // namespace ferry::detail
