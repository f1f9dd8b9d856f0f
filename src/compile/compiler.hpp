#pragma once

#include "compile/cache.hpp"
#include "compile/request.hpp"

namespace ferry::detail {

/// Turns requests into binaries, through the cache. It may be used from several threads.
class Compiler {
 public:
  explicit Compiler(const fs::path& cache_folder = Cache::default_folder());

  /// Throws, without a place, if the request does not compile or its target cannot run it.
  [[nodiscard]] Binary build(const Request& request, const Target& target) const;

 private:
  [[nodiscard]] Binary build_in(const fs::path& folder, const Request& request, const Target& target) const;

  Cache cache_;
  fs::path runtime_;
};

/// What a cache entry was built from, and what it holds.
Request request_of_entry(const fs::path& entry);
Binary binary_of_entry(const fs::path& entry);

}  // namespace ferry::detail
