#pragma once

#include <cmath>
#include "io/source.hpp"

namespace ferry::detail {

/// Reads arrays in slabs, on all threads and within a limit on memory.
class Scanner {
 public:
  Scanner(int threads, std::size_t memory) : thread_pool_(threads), memory_(memory), chunks_(memory / 4) {}

  /// Calls `visit` with each slab and its elements, on several threads at once.
  void scan(const Source& source, const std::function<void(const Box&, const std::byte*)>& visit);
  [[nodiscard]] std::size_t memory() const { return memory_; }

 private:
  ThreadPool thread_pool_;
  std::size_t memory_;
  ChunkCache chunks_;
};

/// Real numbers as they are, and complex ones as their absolute values.
SourcePtr magnitudes(const SourcePtr& source);

/// The range of an array of real numbers, and how many are NaN.
std::string describe_values(const Source& source, Scanner& scanner);
/// All of a small array, with brackets as NumPy prints them.
std::string print_values(const Source& source);

}  // namespace ferry::detail
