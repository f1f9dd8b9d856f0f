#pragma once

#include <string_view>
#include <vector>

#include "compile/cache.hpp"

namespace ferry::detail {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

/// The files beneath src/compile/runtime, which the build puts into the program.
std::vector<EmbeddedFile> embedded_runtime();

/// A folder in the cache with the headers that kernels are built against, in `common`, `cpu` and `nvrtc`.
/// Its name changes with their text.
fs::path runtime_folder(const Cache& cache);

}  // namespace ferry::detail
