#pragma once

#include "program/program.hpp"
#include "session/kernel_cache.hpp"
#include "system/log.hpp"
#include "system/thread_pool.hpp"

namespace ferry::detail {

/// For a step that is a GeneratedKernel.
Request request_for_generated(const Step& step, const Target& target);

/// All that a step says about its code.
std::string key_of_code(const KernelSpec& spec);

/// The users' code as it was built, which outlives an edit of its files.
struct KeptCode {
  std::map<std::string, Binary> binaries;  ///< By `key_of_code`.
  bool replaces_files = false;             ///< If not, `binaries` gets what is built.
};

/// What building a program's code takes.
struct BuildContext {
  KernelCache& cache;
  ThreadPool& thread_pool;
  const Log& log;
  Target target;
  CancelToken cancel;
  KeptCode* kept = nullptr;
};

/// A binary for each step, empty where it needs none. They are compiled side by side, and the first step's error is
/// the one thrown.
std::vector<Binary> build_steps(const Program& program, const BuildContext& context);

}  // namespace ferry::detail
