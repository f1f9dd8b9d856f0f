// The files of src/kernels, which the build puts into the program.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compile/runtime_files.hpp"

namespace ferry::detail {

/// Their names are as in an `#include`: `kernels/scan.cuh`.
std::vector<EmbeddedFile> embedded_kernels();

/// The text of one. It throws if there is none of that name.
std::string_view kernel_file(std::string_view name);

/// `source` with the text of each file in place of its first `#include "kernels/NAME.cuh"`, whatever `#if` is around
/// that. So the cache's key of a kernel depends on the files that it uses, and on no others.
std::string with_kernel_files(std::string_view source, std::string_view source_name = "compute.cu");

}  // namespace ferry::detail
