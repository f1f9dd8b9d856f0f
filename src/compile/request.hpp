#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <charconv>
#include "core/error.hpp"
#include "core/signature.hpp"
#include "core/text.hpp"
#include "system/file_versions.hpp"

namespace ferry::detail {

enum class Language {
  kCuda,
  kC,
  kCpp,
  kFortran,
  kSharedObject,
  kPtx,
  kCubin,
  kLoops,  ///< A formula's plain loops, for the CPU device.
};

/// Whether code in `language` is a host function, not a kernel.
inline bool runs_on_host(Language language) {
  return language != Language::kCuda && language != Language::kPtx && language != Language::kCubin &&
         language != Language::kLoops;
}

/// What kernels are built for.
struct Target {
  /// Empty for the CPU device; otherwise a GPU architecture, such as `sm_90`.
  std::string arch;
  /// The newest major CUDA version that the GPU's driver runs, or 0 if the GPU is elsewhere.
  int driver_major = 0;

  [[nodiscard]] bool is_cuda() const { return !arch.empty(); }
  /// 90 for `sm_90` and `sm_90a`.
  [[nodiscard]] int capability() const {
    int number = 0;
    std::from_chars(arch.data() + std::min<std::size_t>(3, arch.size()), arch.data() + arch.size(), number);
    return number;
  }
};

/// One function to build, with everything that the result depends on.
struct Request {
  std::string name;  ///< May be a template instance.
  Language language = Language::kCuda;
  std::string text;  ///< The source, or the bytes of a `.ptx` or `.cubin`. Empty for a `.so`.
  Place origin;      ///< The file that `text` is from, and its first line there.
  std::vector<std::pair<std::string, std::string>> defines;
  Strings flags;
  std::string prototype;    ///< For code that cannot report its own signature.
  Strings symbols;          ///< `__constant__` variables that will be set.
  bool free_block = false;  ///< Whether the device will choose the block's shape.
  /// Of generated code, so that no compiler is asked: each parameter's type, and its size as in Parameter.
  std::vector<std::pair<std::string, std::size_t>> parameters;
};

class PythonFunction;

/// A function that a device can load.
struct Binary {
  bool is_host_function = false;
  fs::path file;      ///< A cubin, PTX or a shared object.
  std::string entry;  ///< The function's symbol. A C or C++ host function has none: `ferry_function` points to it.
  Strings symbols;    ///< The symbols of the request's `__constant__` variables.
  Signature signature;
  std::string source_hash;                       ///< Of the text with its includes; the same for every target.
  FileVersions dependencies;                     ///< The user's headers and libraries that `source_hash` leaves out.
  std::shared_ptr<const PythonFunction> python;  ///< In place of a file.

  /// The texture functions that it names, and the fewest components that each is known to fetch.
  std::map<std::string, int> fetches;

  // What the CPU device needs to know about a kernel.
  bool synchronises = false;
  bool needs_fibers = false;  ///< Whether it does so in other ways than by `__syncthreads`.
  bool has_shared_memory = false;
  int launch_bound = 0;  ///< `__launch_bounds__`, rounded down to a power of two; 0 if it has none.
};

}  // namespace ferry::detail
