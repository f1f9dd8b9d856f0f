#pragma once

#include <string>

#include "compile/request.hpp"

namespace ferry {

/// Whether this ferry was built with the CUDA Toolkit's headers, and so can use GPUs.
bool built_with_cuda();

/// The folders in which a CUDA Toolkit may be, most likely first.
std::vector<fs::path> toolkit_folders();

/// Whatever changes the code that NVRTC makes. Throws if NVRTC cannot be loaded.
std::string nvrtc_identity(const Target& target);

/// Compiles CUDA source to a cubin in `folder`. It needs no GPU.
Binary compile_with_nvrtc(const Request& request, const Target& target, const fs::path& runtime,
                          const fs::path& folder);

}  // namespace ferry
