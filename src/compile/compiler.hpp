#pragma once

#include <atomic>
#include "compile/cache.hpp"
#include "compile/request.hpp"
#include "compile/workplace.hpp"

namespace ferry::detail {

/// Turns requests into binaries, through the cache. It may be used from several threads.
class Compiler {
 public:
  explicit Compiler(const fs::path& cache_folder = Cache::default_folder());

  /// Throws, without a place, if the request does not compile or its target cannot run it.
  [[nodiscard]] Binary build(const Request& request, const Target& target, const CancelToken& cancel = {}) const;
  /// Whether `build` would find it in the cache.
  [[nodiscard]] bool has_built(const Request& request, const Target& target) const;

 private:
  struct Key {
    std::string entry;
    std::string source_hash;
  };

  [[nodiscard]] Key key_of(const Request& request, const Target& target) const;
  [[nodiscard]] std::string current_key(std::string key, const Request& request) const;
  [[nodiscard]] Binary build_in(Workplace place, const Request& request, const Target& target) const;
  [[nodiscard]] fs::path precompiled_prelude(const CancelToken& cancel) const;

  mutable std::atomic<int> kernels_built_ = 0;
  Cache cache_;
  fs::path runtime_;
};

/// What a cache entry was built from, and what it holds.
Request request_of_entry(const fs::path& entry);
Binary binary_of_entry(const fs::path& entry);

}  // namespace ferry::detail
