// A kernel's limits on a GPU that is elsewhere.
#pragma once

#include <vector>
#include "compile/request.hpp"
#include "core/launch.hpp"

namespace ferry::detail {

/// What a kernel needs of a GPU, as its cubin says. Of PTX nothing is known.
struct KernelResources {
  bool is_known = false;
  Index registers = 0;  ///< For each thread.
  Index launch_bound = kMaxBlockThreads;
  Index shared_bytes = 0;                   ///< Static.
  std::vector<std::size_t> constant_bytes;  ///< For each of the binary's symbols; SIZE_MAX if it is not known.
};

KernelResources resources_of(const Binary& binary);

/// The kernel's machine code, without the options that made it. Of PTX, all of its text.
std::string instructions_of(const Binary& binary);

/// The most shared memory that a block can have on a GPU of that compute capability, such as 86.
Index shared_bytes_per_block(int capability);

/// What the driver of such a GPU would say of the kernel.
BlockLimits limits_on(int capability, const KernelResources& resources);

}  // namespace ferry::detail
