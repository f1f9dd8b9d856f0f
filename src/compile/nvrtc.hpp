#pragma once

#include <string>

#include "compile/request.hpp"
#include "core/shared_library.hpp"

namespace ferry::detail {

/// Whether this ferry was built with the CUDA Toolkit's headers, and so can use GPUs.
bool built_with_cuda();

/// Opens a library of the Toolkit, by its file's name in Toolkit 13 or else in 12. `name` is for the error.
SharedLibrary open_toolkit_library(std::string_view name, const std::string& in_13, const std::string& in_12,
                                   int driver_major);

/// Whatever changes the code that NVRTC makes. Throws if NVRTC cannot be loaded.
std::string nvrtc_identity(const Target& target);

/// Compiles CUDA source to a cubin in `folder`. It needs no GPU.
Binary compile_with_nvrtc(const Request& request, const Target& target, const fs::path& runtime,
                          const fs::path& folder);

}  // namespace ferry::detail
