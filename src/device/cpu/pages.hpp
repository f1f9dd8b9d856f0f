#pragma once

#include "device/device.hpp"

namespace ferry::detail {

/// Zeroed memory, aligned to a page, that is returned to the system when freed. An access up to `guard_bytes` before
/// it or after its last page faults.
Buffer allocate_pages(std::size_t bytes, std::size_t guard_bytes);

/// The same with guards as wide as can be afforded. They narrow as more buffers exist, so that all of them together
/// take a bounded share of the address space, and of the mappings that a process may have.
Buffer allocate_guarded_pages(std::size_t bytes);

}  // namespace ferry::detail
